"""Measures a controller with many rigs: /usr/bin/python3 tests/bench/fleet.py [RIGS]

The rigs are sockets of this one process, with eight GPUs each. They hold leases and find nothing.
"""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "farm"))

from harness import Ports  # noqa: E402
from harness.crowd import Rigs  # noqa: E402
from harness.farm import Farm  # noqa: E402
from harness.grin_pools import GrinNode  # noqa: E402
from harness.mock_agent import generate_messages  # noqa: E402
from harness.processes import Programs  # noqa: E402


def loop_seconds(controller):
    """The processor time of the thread that passes jobs on."""
    return int(Path(f"/proc/{controller.process.pid}/schedstat").read_text().split()[0]) / 1e9


def measure(controller, title, action):
    """Also asks for /healthz all the while, which shows the loop's longest stall."""
    began, used, stall = time.monotonic(), loop_seconds(controller), 0
    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(action)
        while not running.done():
            asked = time.monotonic()
            controller.get("/healthz")
            stall = max(stall, time.monotonic() - asked)
            time.sleep(0.02)
        running.result()
    print(f"{title:32} {time.monotonic() - began:6.2f} s in all, "
          f"{loop_seconds(controller) - used:5.2f} s of the loop, longest stall {stall:5.2f} s")


def run(folder, count, ports, programs, pool):
    pool.start()
    controller = Farm(programs, ports.take, folder).controller(pool, started=False)
    controller.start(log_level="warning")
    with closing(Rigs(generate_messages(folder), controller, count)) as rigs:
        measure(controller, f"{count} rigs join", rigs.join)
        measure(controller, "each GPU asks for a lease", rigs.want)
        measure(controller, "a new block reaches every GPU",
                lambda: (pool.new_block(), rigs.await_all("work")))
        rigs.want()
        measure(controller, "one /api/v1/status", lambda: controller.get("/api/v1/status"))
        status = Path(f"/proc/{controller.process.pid}/status").read_text()
        print("peak memory:", int(status.split("VmHWM:")[1].split()[0]) // 1024, "MiB")


def main(count=1000):
    with tempfile.TemporaryDirectory() as name, closing(Ports()) as ports, \
            closing(GrinNode(ports.take())) as pool, closing(Programs(Path(name), {})) as programs:
        run(Path(name), count, ports, programs, pool)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
