"""Measures what one GPU does on live jobs through a controller on the practice pool, as a part of
the rate that `rookery-agent bench` gives it in the same run."""

import argparse
import json
import os
import re
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "farm"))

from harness import Ports, wait_until  # noqa: E402
from harness.processes import Programs  # noqa: E402

SHARES_PER_SECOND = 20
MAX_START = 900
SECONDS_TO_COMPILE = 0.72  # for each block, of which a KawPow period has three


def read_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("algorithm")
    parser.add_argument("seconds", type=float)
    parser.add_argument("block_seconds", type=float, nargs="?", default=3600)
    parser.add_argument("--height", type=int, help="the first block's")
    parser.add_argument("--rebuilds", type=int, default=0,
                        help="leave out the time that bench takes for so many datasets")
    parser.add_argument("--same-heights", action="store_true",
                        help="let bench run through the same blocks, as KawPow's rate varies")
    parser.add_argument("--bench-seconds", type=float,
                        help=f"10, or {SECONDS_TO_COMPILE} for each of the same heights")
    parser.add_argument("--warm-up", type=float, default=3, help="seconds of mining to leave out")
    parser.add_argument("--min-part", type=float, default=0, help="fail below this part, as 0.98")
    parser.add_argument("--devices", default="gpu")
    given = parser.parse_args()
    blocks = given.seconds / given.block_seconds
    given.bench_seconds = given.bench_seconds or (
        SECONDS_TO_COMPILE * blocks if given.same_heights else 10)
    return given


def bench(programs, folder, given):
    """It has a cache of its own, so that the agent finds nothing built."""
    options = ["--seconds", given.bench_seconds]
    if given.height is not None:
        options += ["--height", given.height]
    if given.same_heights:
        options += ["--block-seconds",
                    f"{given.block_seconds * given.bench_seconds / given.seconds:.3f}"]
    run = programs.run("rookery-agent", "bench", "--algorithm", given.algorithm, "--json",
                       "--devices", given.devices, "--state-dir", folder / "bench", *options,
                       env={"CUDA_CACHE_PATH": folder / "bench" / "nvidia"},
                       timeout=MAX_START + given.bench_seconds)
    line = run.stdout.splitlines()[0]
    print(f"bench: {line}", flush=True)
    return json.loads(line)


def seconds_not_searching(baseline):
    return baseline["seconds"] * (baseline["rate"] / baseline["rate_over_blocks"] - 1)


def start_farm(programs, folder, port, given, baseline):
    pool = {"url": "practice://", "algorithm": given.algorithm,
            "practice_block_seconds": given.block_seconds}
    if "height" in baseline:
        pool["practice_height"] = baseline["height"]
    if "cuck" not in given.algorithm:
        pool["practice_difficulty"] = max(1, int(baseline["rate"] / SHARES_PER_SECOND))
    listen = f"tcp://127.0.0.1:{port()}"
    (folder / "farm.json").write_text(json.dumps({
        "listen": listen, "http": f"127.0.0.1:{port()}", "state_dir": str(folder / "controller"),
        "pools": [pool]}))
    programs.start("rookery-controller", "--config", folder / "farm.json")
    wait_until((folder / "controller" / "control.sock").exists, "the controller")
    return programs.start(
        "rookery-agent", "run", "--controller", listen, "--token-file",
        folder / "controller" / "join-token", "--state-dir", folder / "agent", "--devices",
        baseline["device"], env={"CUDA_CACHE_PATH": folder / "agent" / "nvidia"})


def next_report(programs, folder):
    """The GPU's status, as soon as it shows more work than it does now."""
    def read():
        run = programs.run("rookeryctl", "--state-dir", folder / "controller", "status", "--json")
        devices = [one for rig in json.loads(run.stdout)["rigs"] for one in rig["devices"]]
        return devices[0] if devices else {"totals": {"work": 0}}

    old = int(read()["totals"]["work"])
    return wait_until(lambda: int((new := read())["totals"]["work"]) > old and new,
                      "more finished work", MAX_START)


def worker_usage(agent):
    """Its CPU seconds, and the MiB of host memory that no file backs."""
    [worker] = [Path(f"/proc/{pid}") for pid in agent.descendants()
                if Path(f"/proc/{pid}/cmdline").read_text().split("\0")[1] == "worker"]
    ticks = (worker / "stat").read_text().rpartition(")")[2].split()[11:13]
    kib = re.search(r"RssAnon:\s+(\d+)", (worker / "status").read_text())
    return sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK"), int(kib[1]) / 1024 if kib else 0


def growth(before, after):
    return {key: int(value) - int(before[key]) for key, value in after.items()}


def judge(given, baseline, before, after):
    """Prints the figures, and returns what is wrong with them."""
    spent = {state: ms / 1000 for state, ms in
             growth(before["totals"]["state_ms"], after["totals"]["state_ms"]).items()}
    seconds = sum(spent.values())
    shares = growth(before["shares"], after["shares"])
    # The total leaves out aborted batches, but not those that ended before the rig heard of the
    # block. The stale solutions tell their part.
    work = int(after["totals"]["work"]) - int(before["totals"]["work"])
    live = work * (1 - shares["stale"] / max(sum(shares.values()), 1))
    excused = min(spent["building"], given.rebuilds * baseline.get("dataset_seconds", 0))
    part = live / (seconds - excused) / baseline["rate"]
    low, high = after["rate_verified_low"], after["rate_verified_high"]
    is_proved = low <= live / seconds <= high
    print(f"{after['model']}, {after['algorithm']}, {after['plan']}: {live / seconds:.5g} "
          f"{after['unit']}/s on live jobs over {seconds:.1f} s, of which {spent['idle']:.2f} s "
          f"idle and {spent['building']:.2f} s building")
    print(f"{100 * part:.2f} % of bench's {baseline['rate']:.5g}, leaving out {excused:.2f} s")
    print(f"{'within' if is_proved else 'OUTSIDE'} the proved interval of {low:.5g} to {high:.5g}")
    print(f"{after['shares']['invalid']} invalid; shares {shares}; "
          f"{after['totals']['overflows']} overflows; "
          f"slowest abort {after['totals']['slowest_abort_ms']} ms")
    return [fault for fault, is_there in [
        (f"under {100 * given.min_part:g} % of bench", part < given.min_part),
        ("outside the proved interval, as up to 1 run in 20 is by chance", not is_proved),
        ("invalid shares", int(after["shares"]["invalid"]) > 0),
        ("no dataset was rebuilt", given.rebuilds > 0 and spent["building"] == 0),
    ] if is_there]


def measure(programs, folder, port, given):
    baseline = bench(programs, folder, given)
    if given.same_heights and seconds_not_searching(baseline) > (
            given.rebuilds * baseline["dataset_seconds"] + given.bench_seconds / 200):
        return ["bench's GPU rested while it waited for the compiler; raise --bench-seconds"]
    agent = start_farm(programs, folder, port, given, baseline)
    next_report(programs, folder)
    time.sleep(given.warm_up)
    before = next_report(programs, folder)
    began, (cpu_before, _) = time.monotonic(), worker_usage(agent)
    time.sleep(given.seconds - 0.5)  # reports come every second
    after = next_report(programs, folder)
    cpu, mib = worker_usage(agent)
    print(f"the worker: {(cpu - cpu_before) / (time.monotonic() - began):.3f} cores, and "
          f"{mib:.0f} MiB of its own with the driver's")
    return judge(given, baseline, before, after)


def main():
    given = read_options()
    with (tempfile.TemporaryDirectory() as name, closing(Ports()) as ports,
          closing(Programs(Path(name), os.environ)) as programs):
        faults = ["it did not run to its end"]
        try:
            faults = measure(programs, Path(name), ports.take, given)
        finally:
            for title, text in programs.logs() if faults else []:
                print(f"--- {title}\n{text}", file=sys.stderr)
    return "; ".join(faults) or 0


if __name__ == "__main__":
    sys.exit(main())
