"""Measures one GPU's rate through a controller on the practice pool, which refreshes its job every
15 s: python3 tests/bench/mining.py ALGORITHM SECONDS [SECONDS_BETWEEN_BLOCKS]"""

import json
import os
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "farm"))

from harness import Ports, wait_until  # noqa: E402
from harness.processes import Programs  # noqa: E402


def start_farm(programs, folder, port, pool):
    (folder / "farm.json").write_text(json.dumps({
        "listen": f"tcp://127.0.0.1:{port()}", "http": f"127.0.0.1:{port()}",
        "state_dir": str(folder / "controller"), "pools": [pool]}))
    programs.start("rookery-controller", "--config", folder / "farm.json")
    wait_until((folder / "controller" / "control.sock").exists, "the controller")
    programs.start("rookery-agent", "run", "--controller",
                   json.loads((folder / "farm.json").read_text())["listen"], "--token-file",
                   folder / "controller" / "join-token", "--state-dir", folder / "agent")


def measure(programs, folder, seconds):
    def busy_device():
        run = programs.run("rookeryctl", "--state-dir", folder / "controller", "status", "--json")
        devices = [one for rig in json.loads(run.stdout)["rigs"] for one in rig["devices"]]
        return devices and int(devices[0]["totals"]["work"]) > 0 and devices[0]

    before = wait_until(busy_device, "the first finished work")["totals"]
    time.sleep(seconds)
    device = busy_device()
    after = device["totals"]
    spent = {state: (int(ms) - int(before["state_ms"][state])) / 1000
             for state, ms in after["state_ms"].items()}
    rate = (int(after["work"]) - int(before["work"])) / sum(spent.values())
    print(f"{device['model']}, {device['algorithm']}, {device['plan']}: {rate:.2f} "
          f"{device['unit']}/s over {sum(spent.values()):.1f} s, of which "
          f"{spent['idle']:.2f} s idle")
    print(f"shares {device['shares']}; {after['overflows']} overflows; "
          f"slowest abort {after['slowest_abort_ms']} ms")


def main(algorithm, seconds, block_seconds="3600"):
    pool = {"url": "practice://", "algorithm": algorithm,
            "practice_block_seconds": json.loads(block_seconds)}
    with (tempfile.TemporaryDirectory() as name, closing(Ports()) as ports,
          closing(Programs(Path(name), os.environ)) as programs):
        start_farm(programs, Path(name), ports.take, pool)
        measure(programs, Path(name), float(seconds))


if __name__ == "__main__":
    main(*sys.argv[1:])
