"""Measures a controller with many rigs: /usr/bin/python3 tests/bench/fleet.py [RIGS]

The rigs are sockets of this one process, with eight GPUs each. They hold leases and find nothing.
"""

import resource
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import zmq

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "farm"))

from harness import Ports  # noqa: E402
from harness.farm import Farm  # noqa: E402
from harness.grin_pools import GrinNode  # noqa: E402
from harness.mock_agent import generate_messages, read_token  # noqa: E402
from harness.processes import Programs  # noqa: E402

DEVICES = [f"0000:0{bus}:00.0" for bus in range(8)]


class Rigs:
    def __init__(self, wire, controller, count):
        self.wire = wire
        self.context = zmq.Context()
        self.context.max_sockets = count + 16
        farm_key, self.ticket = read_token(controller.token_file)
        self.links = [self.context.socket(zmq.DEALER) for _ in range(count)]
        for link in self.links:
            link.curve_serverkey = farm_key
            link.curve_publickey, link.curve_secretkey = zmq.curve_keypair()
            link.connect(controller.address)

    def join(self):
        devices = [{"id": device, "model": "Mock", "abilities": [{"algorithm": "cuckatoo15"}]}
                   for device in DEVICES]
        for number, link in enumerate(self.links):
            link.send(self.wire.Up(hello={
                "protocol_version": 1, "name": f"rig{number}", "ticket": self.ticket,
                "devices": devices}).SerializeToString())
        self.await_all("welcome")

    def want(self):
        needs = [{"device": device, "newest_lease": 2**62} for device in DEVICES]
        message = self.wire.Up(want={"needs": needs}).SerializeToString()
        for link in self.links:
            link.send(message)
        self.await_all("work")

    def await_all(self, kind):
        for link in self.links:
            while (body := self.wire.Down.FromString(link.recv()).WhichOneof("body")) != kind:
                assert body == "pulse", f"a rig got {body}, and not {kind}"

    def close(self):
        self.context.destroy(linger=0)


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
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    with tempfile.TemporaryDirectory() as name, closing(Ports()) as ports, \
            closing(GrinNode(ports.take())) as pool, closing(Programs(Path(name), {})) as programs:
        run(Path(name), count, ports, programs, pool)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
