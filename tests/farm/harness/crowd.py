"""Many rigs, as bare sockets that send only when told to."""

import resource

import zmq

from harness import DEADLINE
from harness.mock_agent import read_token


class Rigs:
    def __init__(self, wire, controller, count, gpus=8):
        self.devices = [f"0000:{bus:02x}:00.0" for bus in range(gpus)]
        self.wire = wire
        resource.setrlimit(resource.RLIMIT_NOFILE,
                           [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
        self.context = zmq.Context()
        self.context.rcvtimeo = DEADLINE * 1000
        self.context.max_sockets = count + 16
        farm_key, self.ticket = read_token(controller.token_file)
        self.links = [self.context.socket(zmq.DEALER) for _ in range(count)]
        for link in self.links:
            link.curve_serverkey = farm_key
            link.curve_publickey, link.curve_secretkey = zmq.curve_keypair()
            link.connect(controller.address)

    def join(self):
        devices = [{"id": device, "model": "Mock", "abilities": [{"algorithm": "cuckatoo15"}]}
                   for device in self.devices]
        for number, link in enumerate(self.links):
            link.send(self.wire.Up(hello={
                "protocol_version": 1, "name": f"rig{number}", "ticket": self.ticket,
                "devices": devices}).SerializeToString())
        self.await_all("welcome")

    def want(self):
        needs = [{"device": device, "newest_lease": 2**62} for device in self.devices]
        message = self.wire.Up(want={"needs": needs}).SerializeToString()
        for link in self.links:
            link.send(message)
        self.await_all("work")

    def beat(self):
        reports = [{"device": device, "state": self.wire.IDLE} for device in self.devices]
        message = self.wire.Up(heartbeat={"devices": reports}).SerializeToString()
        for link in self.links:
            link.send(message)
        self.await_all("pulse")

    def await_all(self, kind):
        for link in self.links:
            while (body := self.wire.Down.FromString(link.recv()).WhichOneof("body")) != kind:
                assert body == "pulse", f"a rig got {body}, and not {kind}"

    def close(self):
        self.context.destroy(linger=0)
