"""Benchmarks every tensor operation, called from C, against NumPy, PyTorch and JAX, on square matrices."""

import argparse
import math
import re
import statistics
import subprocess
import time
from collections.abc import Iterable

from harness import make_parser, start_peers, start_process
from operation_peers import OPERATIONS

Competitors = dict[str, "subprocess.Popen[str]"]

SPIN_DOWN_SECONDS = 0.02  # the time for a competitor's threads to stop spinning


def time_all(competitors: Competitors, request: str, round_count: int) -> dict[str, float]:
    """Returns each competitor's best median. They take turns, since the speed of a shared host drifts."""
    times = dict.fromkeys(competitors, math.inf)
    for name, process in list(competitors.items()) * round_count:
        assert process.stdout
        print(request, file=process.stdin, flush=True)
        times[name] = min(times[name], float(process.stdout.readline()))
        time.sleep(SPIN_DOWN_SECONDS)
    return times


def print_heading(title: str, competitors: Iterable[str], unit: str = "microseconds") -> None:
    print(f"\n{title + ': ' + unit:36}" + "".join(f"{name:>11}" for name in competitors) + "  ratio")


def print_times(title: str, times: dict[str, float], unit_seconds: float = 1e-6) -> float:
    """Prints one row in units of `unit_seconds`, and returns the best peer's time divided by tenferro's."""
    ratio = min(seconds for name, seconds in times.items() if name != "tenferro") / times["tenferro"]
    print(
        f"{title:36}" + "".join(f"{seconds / unit_seconds:11.3f}" for seconds in times.values()) + f"{ratio:7.2f}",
        flush=True,
    )
    return ratio


def run_benchmark(
    competitors: Competitors, names: list[str], dtype: str, order: int, arguments: argparse.Namespace
) -> None:
    print_heading(f"{order} x {order} {dtype}", competitors)
    ratios: dict[str, list[float]] = {}
    for name in names:
        operation = OPERATIONS[name]
        if dtype[0] in operation.kinds:
            operand_dtype = dtype
        elif dtype == "float64":
            operand_dtype = "complex128"  # the default run also covers the operations on complex numbers
        else:
            continue
        for is_transposed in operation.layouts:
            request = f"{name} {operand_dtype} {order} {int(is_transposed)} {arguments.seconds}"
            times = time_all(competitors, request, arguments.rounds)
            ratio = print_times(name + ", transposed" * is_transposed, times)
            for family in (operation.family, "all"):
                ratios.setdefault(family, []).append(ratio)
    for family, values in sorted(ratios.items()):
        print(f"{family}: mean {statistics.geometric_mean(values):.2f}x, worst {min(values):.2f}x")


def main() -> None:
    parser = make_parser(__doc__, ["NumPy", "PyTorch", "JAX"])
    parser.add_argument("--orders", nargs="+", type=int, default=[2, 3, 100, 3163])
    parser.add_argument("--dtypes", nargs="+", default=["float64"])
    parser.add_argument("--only", default=".*", help="a pattern for the names of operations or their families")
    parser.add_argument("--rounds", type=int, default=3, help="the number of turns of each competitor")
    parser.set_defaults(seconds=0.01)
    arguments = parser.parse_args()
    competitors = start_peers(arguments, "operation_peers.py") | {"tenferro": start_process(arguments.tenferro)}
    names = [
        name
        for name, operation in OPERATIONS.items()
        if any(re.fullmatch(arguments.only, key) for key in (name, operation.family))
    ]
    for dtype in arguments.dtypes:
        for order in arguments.orders:
            # Order 2 measures the call overhead, for which two operations are enough.
            selected_names = [name for name in names if order > 2 or name in ("add", "einsum")] or names
            run_benchmark(competitors, selected_names, dtype, order, arguments)
    for process in competitors.values():
        process.communicate()


if __name__ == "__main__":
    main()
