"""Measures the hash rows of docs/performance.md on the first GPU.

Usage: python3 tests/bench/hashes.py [NAME...]
"""

import sys

from cuckoo import bench

ALGORITHMS = ["blake3-decred", "blake256-decred", "tribus"]


def main():
    for algorithm in sys.argv[1:] or ALGORITHMS:
        result, _ = bench(algorithm, None)
        print("{algorithm}: {mega:.1f} MH/s over {seconds:.1f} s; {cpu_cores:.3f} cores; "
              "{verified} verified, {invalid} invalid, which prove {proved:.2%} of that; slowest "
              "of {aborts} aborts {slowest_abort_ms:.0f} ms".format(
                  mega=result["rate"] / 1e6, proved=result["rate_verified"] / result["rate"],
                  **result), flush=True)


if __name__ == "__main__":
    main()
