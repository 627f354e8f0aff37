"""Measures CryptoNight and AstroBWT on the first GPU: python3 tests/bench/memory_hard.py [ROW...]

A row is ALGORITHM[:GIB][@PLAN], as in cn/0:3.5 or astrobwt@limit=614144. A name of SETS stands for
its rows, and `rates` is the default. Options after the rows go to `rookery-agent bench`, where
--seconds, --aborts and --profile override a row's own. A row that fails does not stop the others.
"""

import json
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager

from cuckoo import BIN

# A row's seconds and aborts. An abort waits for a random moment of a batch, which can last 3 s.
FULL, RATE, BRIEF = ("30", "50"), ("30", "0"), ("4", "0")
SETS = {
    "rates": [("cn/0", FULL), ("astrobwt", FULL), ("cn/0:3.5", FULL), ("astrobwt:3.5", FULL)],
    "variants": [(name, RATE) for name in ("cn/1", "cn/2", "cn/half")],
    "limits": [(f"astrobwt@limit={limit}", BRIEF)
               for limit in (500000, 600000, 703000, 800000, 1195828)],
}


@contextmanager
def driver_readings():
    """A list that ends up with nvidia-smi's readings of the memory in use, in MiB."""
    readings = []
    watcher = shutil.which("nvidia-smi") and subprocess.Popen(
        ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits",
         "--loop=2"], stdout=subprocess.PIPE, text=True)
    try:
        yield readings
    finally:
        if watcher:
            watcher.terminate()
            readings.extend(int(word) for word in watcher.communicate()[0].split()
                            if word.isdigit())


def arguments_of(row, effort, options):
    rest, _, plan = row.partition("@")
    algorithm, _, gib = rest.partition(":")
    own = {"--algorithm": algorithm, "--memory-gib": gib, "--plan": plan, "--seconds": effort[0],
           "--aborts": effort[1]}
    named = {option.partition("=")[0] for option in options}
    return [f"{name}={value}" for name, value in own.items()
            if value and name not in named] + options


def describe(result, readings):
    text = ("{rate:.1f} H/s over {seconds:.1f} s; {plan}; {gib:.2f} GiB, by the driver {driver}; "
            "{cpu_cores:.3f} cores; {verified} verified, {invalid} invalid, which prove "
            "{proved:.1%} of that; {overflows} overflows").format(
                gib=result["memory_bytes"] / 2**30, proved=result["rate_verified"] / result["rate"],
                driver=f"{max(readings) / 1024:.2f} GiB" if readings else "no reading", **result)
    if "aborts" in result:
        text += "; slowest of {aborts} aborts {slowest_abort_ms:.0f} ms".format(**result)
    kernels = result.get("kernels", [])
    total = sum(kernel["count"] * kernel["mean_ms"] for kernel in kernels)
    for kernel in kernels:
        text += ("\n  {name:10} {count:7} launches of {mean_ms:7.3f} ms, at most "
                 "{greatest_ms:7.3f}: {share:5.1%}").format(
                     share=kernel["count"] * kernel["mean_ms"] / total, **kernel)
    return text


def measure(row, effort, options):
    began = time.monotonic()
    with driver_readings() as readings:
        run = subprocess.run(
            [BIN / "rookery-agent", "bench", "--json", *arguments_of(row, effort, options)],
            stdout=subprocess.PIPE, text=True)
    text = describe(json.loads(run.stdout.splitlines()[0]), readings) if run.stdout else "no result"
    print(f"{row} ({'FAILED, ' if run.returncode else ''}took {time.monotonic() - began:.0f} s): "
          f"{text}", flush=True)
    return run.returncode == 0


def main(words):
    first_option = next((i for i, word in enumerate(words) if word.startswith("-")), len(words))
    rows = [row for name in words[:first_option] or ["rates"]
            for row in SETS.get(name, [(name, BRIEF)])]
    return 0 if all([measure(*row, words[first_option:]) for row in rows]) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
