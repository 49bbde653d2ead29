"""Times unmodified quimb and cotengra code on tenferro and on NumPy, and checks that the results agree."""

# mypy: disable-error-code="import-not-found, import-untyped"
import argparse
import functools
import math
import os
import re
import statistics
import time
from collections.abc import Callable
from typing import Any, TypeAlias

import cotengra
import numpy as np
import quimb.tensor as qtn
import tenferro
from harness import MIN_REPETITIONS, SPIN_DOWN_SECONDS

#: Prepares a case for the back end of the given name, and returns the function that is timed.
Case: TypeAlias = Callable[[str], Callable[[], Any]]

CONVERSIONS: dict[str, Callable[[Any], Any]] = {"numpy": np.asarray, "tenferro": tenferro.asarray}
RELATIVE_TOLERANCE = 1e-6
ROUND_COUNT = 2


def prepare_boundary_contraction(length: int, bond: int, max_bond: int, backend: str) -> Callable[[], Any]:
    """The norm of a random PEPS, by the boundary MPS method."""
    peps = qtn.PEPS.rand(length, length, bond, seed=1, dist="uniform", loc=-0.1)
    peps.apply_to_arrays(CONVERSIONS[backend])
    norm = peps.make_norm()
    return lambda: norm.contract_boundary(max_bond=max_bond, cutoff=0.0, layer_tags=["KET", "BRA"])


def prepare_compression(length: int, bond: int, dtype: str, backend: str) -> Callable[[], Any]:
    """Compresses a random MPS to half of its bond, and returns the norm."""
    mps = qtn.MPS_rand_state(length, bond, dtype=dtype, seed=1)
    mps.apply_to_arrays(CONVERSIONS[backend])

    def compress() -> Any:
        compressed = mps.copy()
        compressed.compress(max_bond=bond // 2)
        return compressed[0].norm()

    return compress


def prepare_amplitude(side: int, depth: int, backend: str) -> Callable[[], Any]:
    """One amplitude of a random circuit on a square grid. The simplified network and its tree are reused."""
    rng = np.random.default_rng(1)
    circuit = qtn.Circuit(side * side)
    for layer in range(depth):
        for qubit in range(side * side):
            circuit.u3(*rng.uniform(0, 2 * math.pi, 3), qubit)
        is_vertical, parity = divmod(layer % 4, 2)
        for line in range(side):
            for position in range((parity + line) % 2, side - 1, 2):
                first = position * side + line if is_vertical else line * side + position
                circuit.fsim(math.pi / 2, math.pi / 6, first, first + (side if is_vertical else 1))
    network = circuit.amplitude_tn("0" * side * side, simplify_sequence="R")
    tree = network.contraction_tree(tenferro.PathOptimizer(dtype=complex), output_inds=())
    return lambda: network.contract(all, output_inds=(), optimize=tree, backend=backend)


def prepare_tree(side: int, bond: int, backend: str) -> Callable[[], Any]:
    """A square lattice along cotengra's own tree."""
    inputs, output, shapes, extents = cotengra.utils.lattice_equation([side, side], d_min=bond)
    tree = cotengra.array_contract_tree(inputs, output, extents, optimize="greedy").subtree_reconfigure(
        minimize="combo"
    )
    rng = np.random.default_rng(1)
    arrays = [rng.random(shape) for shape in shapes]
    return lambda: tree.contract(arrays, backend=backend)


CASES: dict[str, Case] = {
    "PEPS boundary 6x6, D=2, chi=8": functools.partial(prepare_boundary_contraction, 6, 2, 8),
    "PEPS boundary 6x6, D=4, chi=32": functools.partial(prepare_boundary_contraction, 6, 4, 32),
    "MPS compression, 40 sites, 16 to 8": functools.partial(prepare_compression, 40, 16, "float64"),
    "MPS compression, 20 sites, 256 to 128": functools.partial(prepare_compression, 20, 256, "float64"),
    "circuit amplitude 4x4, depth 8": functools.partial(prepare_amplitude, 4, 8),
    "circuit amplitude 5x5, depth 12": functools.partial(prepare_amplitude, 5, 12),
    "cotengra tree 8x8, D=2": functools.partial(prepare_tree, 8, 2),
    "cotengra tree 8x8, D=6": functools.partial(prepare_tree, 8, 6),
}


def measure_times(function: Callable[[], Any], seconds: float) -> list[float]:
    time.sleep(SPIN_DOWN_SECONDS)
    times: list[float] = []
    while len(times) < MIN_REPETITIONS or sum(times) < seconds:
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return times


def run_case(name: str, seconds: float) -> float:
    """Prints the row of a case, and returns its speedup."""
    functions = {backend: CASES[name](backend) for backend in CONVERSIONS}
    expected, actual = (complex(function()) for function in functions.values())
    if not abs(actual - expected) <= RELATIVE_TOLERANCE * abs(expected):
        raise SystemExit(f"{name}: tenferro's result is {actual}, but NumPy's is {expected}")
    times: dict[str, list[float]] = {backend: [] for backend in functions}
    for _ in range(ROUND_COUNT):
        for backend, function in functions.items():
            times[backend] += measure_times(function, seconds / ROUND_COUNT)
    numpy_seconds, tenferro_seconds = map(statistics.median, times.values())
    speedup = numpy_seconds / tenferro_seconds
    print(f"{name:48}{numpy_seconds * 1e3:10.3f}{tenferro_seconds * 1e3:10.3f}{speedup:7.2f}", flush=True)
    return speedup


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, default=0.4, help="the measurement time per back end and case")
    parser.add_argument("--only", default="", help="a regular expression that selects cases by name")
    arguments = parser.parse_args()
    names = [name for name in CASES if re.search(arguments.only, name)]
    if not names:
        parser.error(f"--only is {arguments.only!r}, which matches no case")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[: arguments.threads])
    print(f"{f'Python: milliseconds on {arguments.threads} thread(s)':48}{'NumPy':>10}{'tenferro':>10}  ratio")
    with tenferro.Engine(threads=arguments.threads):
        speedups = [run_case(name, arguments.seconds) for name in names]
    print(f"Python against NumPy: mean {statistics.geometric_mean(speedups):.2f}x, worst {min(speedups):.2f}x")


if __name__ == "__main__":
    main()
