"""Measures rows of docs/performance.md on the first GPU: python3 tests/bench/cuckoo.py [ROW...]

A row is an algorithm, or an algorithm and a --memory-gib, as in cuckatoo32:7.3. With nvidia-smi on
PATH, the driver's own reading of the GPU's memory stands beside the solver's.
"""

import argparse
import json
import os
import shutil
import subprocess
from pathlib import Path

BIN = Path(os.environ.get("ROOKERY_BIN", Path(__file__).resolve().parents[2] / "build" / "bin"))
ROWS = ["cuckatoo32", "cuckatoo32:22", "cuckatoo32:14.5", "cuckatoo32:7.3", "cuckatoo32:5.3",
        "cuckatoo31", "cuckatoo31:7.3", "cuckaroo29", "cuckaroo29:7.3"]


def bench(algorithm, gib, given):
    """Returns the agent's result, and the most MiB that the driver reported meanwhile."""
    watcher = shutil.which("nvidia-smi") and subprocess.Popen(
        ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits",
         "--loop=2"], stdout=subprocess.PIPE, text=True)
    try:
        run = subprocess.run(
            [BIN / "rookery-agent", "bench", "--algorithm", algorithm, "--seconds", given.seconds,
             "--aborts", given.aborts, "--json", *(["--memory-gib", gib] if gib else [])],
            stdout=subprocess.PIPE, text=True, check=True)
    finally:
        if watcher:
            watcher.terminate()
    readings = watcher.communicate()[0].split() if watcher else []
    return json.loads(run.stdout.splitlines()[0]), max(map(int, readings), default=None)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", default=ROWS)
    parser.add_argument("--seconds", default="20")
    parser.add_argument("--aborts", default="100")
    given = parser.parse_args()
    for row in given.rows:
        result, mib = bench(*row.partition(":")[::2], given)
        driver = f"{mib / 1024:.2f} GiB" if mib else "no reading"
        print("{row}: {rate:.2f} graphs/s over {seconds:.1f} s; {plan}; {gib:.2f} GiB, by the "
              "driver {driver}; {cpu_cores:.3f} cores; host {extra:.0f} MiB beyond the driver's; "
              "{verified} verified, {invalid} invalid, {overflows} overflows; slowest of {aborts} "
              "aborts {slowest_abort_ms:.0f} ms".format(
                  row=row, gib=result["memory_bytes"] / 2**30, driver=driver,
                  extra=result["host_extra_bytes"] / 2**20, **result), flush=True)


if __name__ == "__main__":
    main()
