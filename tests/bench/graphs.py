"""Benchmarks prepared programs against PyTorch and JAX: fused chains, gradients, and a training step."""

import re
import statistics

from harness import make_parser, start_peers, start_process
from operations import print_heading, print_times, time_all

# The order of square operands, the bond dimension of an MPS, the number of 8 x 8 systems, or the sequence length.
SIZES = {
    "small": {"tanh_chain": 10, "polynomial": 10, "distances": 10, "overlap": 4, "solve": 8, "svd": 6},
    "large": {
        "tanh_chain": 2000,
        "polynomial": 2000,
        "distances": 2000,
        "overlap": 200,
        "solve": 20000,
        "svd": 400,
        "transformer": 512,
    },
}


def main() -> None:
    parser = make_parser(__doc__, ["PyTorch", "JAX"])
    parser.add_argument("--dtypes", nargs="+", choices=["float32", "float64"], default=["float32", "float64"])
    parser.add_argument("--only", default=".*", help="a pattern for the names of the cases")
    parser.add_argument("--rounds", type=int, default=3, help="the number of turns of each competitor")
    parser.set_defaults(seconds=0.1)
    arguments = parser.parse_args()
    competitors = start_peers(arguments, "graph_peers.py") | {"tenferro": start_process(arguments.tenferro)}
    for title, sizes in SIZES.items():
        print_heading(title, competitors)
        ratios = [
            print_times(
                f"{name} {size} {dtype}",
                time_all(competitors, f"{name} {dtype} {size} 0 {arguments.seconds}", arguments.rounds),
            )
            for name, size in sizes.items()
            if re.fullmatch(arguments.only, name)
            for dtype in arguments.dtypes
        ]
        if ratios:
            print(f"{title}: mean {statistics.geometric_mean(ratios):.2f}x, worst {min(ratios):.2f}x")
    seconds = time_all({"tenferro": competitors["tenferro"]}, "instructions float64 2 0 0.2", 1)["tenferro"]
    print(f"\nan instruction on 2 x 2 matrices: {seconds * 1e9:.0f} ns")
    for process in competitors.values():
        process.communicate()


if __name__ == "__main__":
    main()
