"""Measures the memory of an idle agent: /usr/bin/python3 tests/bench/idle_agent.py [GPUS]

It has joined a controller that has no work. Its GPUs, eight at most, are the fake driver's, and
their sensors a fake sysfs tree's. Use a build with -DROOKERY_TESTS=ON and no sanitizer.
"""

import re
import sys
import tempfile
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "farm"))

from harness import Ports  # noqa: E402
from harness.fake_icd import amd, machine  # noqa: E402
from harness.mock_agent import generate_messages  # noqa: E402
from harness.processes import Programs  # noqa: E402
from harness.rig import Rig  # noqa: E402

HEARTBEATS = 50


def describe(pid):
    status = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()))
    return "{:.1f} MiB resident, {:.1f} at its peak, {:.1f} not from files".format(
        *(int(status[key]) / 1024 for key in ("VmRSS", "VmHWM", "RssAnon")))


def main(count=8):
    with tempfile.TemporaryDirectory() as name, closing(Ports()) as ports, \
            closing(Programs(Path(name), {})) as programs, \
            closing(Rig(programs, generate_messages(Path(name)), ports.take(), Path(name))) as rig:
        buses = range(1, count + 1)
        for bus in buses:
            rig.set_hwmon(f"0000:{bus:02x}:00.0", temp1_input=40_000, power1_average=30_000_000)
        agent = rig.start(machine=machine(AMD=[amd("Ellesmere", "RX 580", bus) for bus in buses]))
        rig.controller.wait_for_beats(HEARTBEATS)
        print(f"the supervisor of {count} GPUs:", describe(agent.pid))
        print("one reader of sensors:", describe(agent.descendants()[0]))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
