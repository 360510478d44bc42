"""Whether a loss of 40 % is found and placed when the sensors' clocks are off and drift."""

import argparse
from collections import Counter

from threadpoolctl import threadpool_limits

from testbed.clocks import outcome
from testbed.commissioned import commission

CLOCKS = ((0.005, 0), (0.05, 50), (0.5, 50))  # the largest offset in seconds, and drift in ppm


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=9200)
    parser.add_argument("--runs", type=int, default=20, help="for each size of error")
    args = parser.parse_args()
    commissioned = commission(args.seed, quick=True)
    with threadpool_limits(1):
        for row, (offset_s, drift_ppm) in enumerate(CLOCKS):
            seeds = range(first := args.seed + 1 + row * args.runs, first + args.runs)
            counts = Counter(outcome(*commissioned, seed, offset_s, drift_ppm) for seed in seeds)
            print(f"Up to {1000 * offset_s:g} ms and {drift_ppm} ppm: {dict(counts)}", flush=True)


if __name__ == "__main__":
    main()
