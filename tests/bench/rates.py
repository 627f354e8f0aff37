"""Measures rows of docs/performance.md on the first GPU. A row is ALGORITHM[:GIB][@PLAN], as in
cuckatoo32:7.3 or cn/0@threads=16. Options that are not listed here go to `rookery-agent bench`.

Each --peer runs another Cuckoo miner after each row, and gives the ratio. Its command starts the
Cuckatoo Reference Miner, built with TUNING=1, or one of Tromp's solvers with a long range:

    python3 tests/bench/rates.py cuckaroo29 --peer './cuda29 -r 100000' --aborts 100
"""

import argparse
import json
import os
import pty
import re
import select
import shlex
import shutil
import signal
import statistics
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

BIN = Path(os.environ.get("ROOKERY_BIN", Path(__file__).resolve().parents[2] / "build" / "bin"))
PEER_GRAPH = re.compile(rb"Mining rate:\s*([\d.]+) graph|^Time: (\d+) ms", re.MULTILINE)
PEER_FAULT = re.compile(rb"OOPS|FAILED|Too many edges|^Time: 0 ms", re.MULTILINE)
PEER_WARM_UP = 2  # graphs
PEER_PATIENCE = 120  # seconds beyond the measurement, which include building its kernels


@contextmanager
def memory_readings():
    """Gives a list, which afterwards holds the MiB that the driver reported meanwhile."""
    readings = []
    watcher = shutil.which("nvidia-smi") and subprocess.Popen(
        ["nvidia-smi", "--id=0", "--query-gpu=memory.used", "--format=csv,noheader,nounits",
         "--loop-ms=500"], stdout=subprocess.PIPE, text=True)
    try:
        yield readings
    finally:
        if watcher:
            watcher.terminate()
            readings += map(int, watcher.communicate()[0].split())


def bench(row, options):
    """Returns the agent's result, and the most MiB that the driver reported meanwhile."""
    rest, _, plan = row.partition("@")
    algorithm, _, gib = rest.partition(":")
    own = {"--algorithm": algorithm, "--memory-gib": gib, "--plan": plan}
    with memory_readings() as readings:
        run = subprocess.run(
            [BIN / "rookery-agent", "bench", "--json", *options,
             *(f"{name}={value}" for name, value in own.items() if value)],
            stdout=subprocess.PIPE, text=True)
    result = json.loads(run.stdout.splitlines()[0]) if run.returncode == 0 else None
    return result, max(readings, default=None)


def read_peer_rates(terminal, seconds):
    """The peer's own rate for each graph, up to the first in which it lost edges."""
    output, deadline = b"", None
    give_up = time.monotonic() + PEER_PATIENCE + seconds
    with suppress(OSError):  # it has ended
        while ((left := give_up - time.monotonic()) > 0
               and select.select([terminal], [], [], left)[0]):
            output += os.read(terminal, 65536)
            sound, *after_fault = PEER_FAULT.split(output, 1)
            graphs = PEER_GRAPH.findall(sound)[PEER_WARM_UP:]
            deadline = deadline or graphs and time.monotonic() + seconds
            if after_fault:
                print(f"  the peer lost edges after {len(graphs)} timed graphs")
            if len(graphs) > 2 and (after_fault or time.monotonic() > deadline):
                return [float(rate) if rate else 1000 / int(ms) for rate, ms in graphs]
            if after_fault:
                break
    print(f"  the peer's last output:\n{output[-2000:].decode(errors='replace')}")
    return []


def bench_peer(command, seconds):
    """Returns its graphs' rates, and the most MiB. It gets a terminal, or it would buffer lines."""
    terminal, peers_end = pty.openpty()
    with memory_readings() as readings, subprocess.Popen(
            shlex.split(command), stdout=peers_end, stderr=peers_end,
            start_new_session=True) as peer:
        os.close(peers_end)
        try:
            rates = read_peer_rates(terminal, seconds)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(peer.pid, signal.SIGKILL)  # with what a wrapper script started
            os.close(terminal)
    return rates, max(readings, default=None)


def in_gib(mib):
    return f"{mib / 1024:.2f} GiB" if mib else "no reading"


def describe(result, mib):
    text = ("{rate:.5g} a second over {seconds:.1f} s, after {setup_seconds:.1f} s; {plan}; "
            "{gib:.2f} GiB, by the driver {driver}; {cpu_cores:.3f} cores; host {extra:.0f} MiB "
            "beyond the driver's; {verified} verified").format(
                gib=result["memory_bytes"] / 2**30, driver=in_gib(mib),
                extra=result["host_extra_bytes"] / 2**20, **result)
    if "watts" in result:
        text += f"; {result['watts']:.0f} W, {result['rate'] / result['watts']:.4g} a joule"
    if "rate_over_blocks" in result:
        text += "; {rate_over_blocks:.5g} over blocks".format(**result)
    if "aborts" in result:
        text += "; slowest of {aborts} aborts {slowest_abort_ms:.0f} ms".format(**result)
    kernels = result.get("kernels", [])
    total = sum(kernel["count"] * kernel["mean_ms"] for kernel in kernels)
    for kernel in kernels:
        text += ("\n  {name:22} {count:7} launches of {mean_ms:7.3f} ms, at most "
                 "{greatest_ms:7.3f}: {share:5.1%}").format(
                     share=kernel["count"] * kernel["mean_ms"] / total, **kernel)
    return text


def compare(own_rate, command, seconds):
    rates, mib = bench_peer(command, seconds)
    if not rates:
        print(f"  {command}: FAILED", flush=True)
        return False
    rate = statistics.harmonic_mean(rates)
    print(f"  {command}: {rate:.3f} a second over {len(rates)} graphs; by the driver "
          f"{in_gib(mib)}; Rookery makes {own_rate / rate:.2f} times as many", flush=True)
    return True


def measure(row, given, options):
    result, mib = bench(row, ["--seconds", given.seconds, *options])
    print(f"{row}: {describe(result, mib) if result else 'FAILED'}", flush=True)
    return result is not None and all(
        [compare(result["rate"], peer, float(given.seconds)) for peer in given.peer])


def main():
    parser = argparse.ArgumentParser(description=__doc__,
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="+")
    parser.add_argument("--seconds", default="20")
    parser.add_argument("--peer", metavar="COMMAND", action="append", default=[])
    given, options = parser.parse_known_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a peer is ended too
    return 0 if all([measure(row, given, options) for row in given.rows]) else 1


if __name__ == "__main__":
    sys.exit(main())
