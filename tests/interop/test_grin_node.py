"""A real Grin node, on a private chain of its own, accepts the farm's blocks."""

import json
import os
import re
import shutil
import urllib.request

import pytest

from harness import DEADLINE, wait_until
from harness.invariants import assert_disjoint
from harness.sockets import LOOPBACK, listening_addresses

GRIN = os.environ.get("ROOKERY_GRIN") or shutil.which("grin")
BLOCKS = 20

pytestmark = pytest.mark.skipif(
    not GRIN, reason="no Grin node: put `grin` on PATH, or its path in ROOKERY_GRIN")


class Node:
    """A usernet node that listens on loopback alone, has no seeds and needs no wallet."""

    def __init__(self, programs, folder, free_port):
        folder.mkdir()
        self.api = f"127.0.0.1:{free_port()}"
        self.stratum = f"127.0.0.1:{free_port()}"
        self._log = folder / "grin-server.log"
        command = os.path.abspath(GRIN), "--usernet"
        programs.run(*command, "server", "config", cwd=folder)
        self._configure(
            folder / "grin-server.toml", api_http_addr=self.api, host="127.0.0.1", port=free_port(),
            seeding_type="None", stratum_server_addr=self.stratum, enable_stratum_server=True,
            wallet_listener_url=f"http://127.0.0.1:{free_port()}", burn_reward=True,
            skip_sync_wait=True, run_tui=False, attempt_time_per_block=2,
            foreign_api_secret_path=None)
        self.process = programs.start(*command, "server", "run", cwd=folder)

    @staticmethod
    def _configure(path, **settings):
        text = path.read_text()
        for key, value in settings.items():
            line = "" if value is None else f"{key} = {json.dumps(value)}"
            text, count = re.subn(f"^{key} = .*$", line, text, flags=re.MULTILINE)
            assert count == 1, f"this node's configuration has {count} lines for {key}"
        path.write_text(text)

    @property
    def log(self):
        return self._log.read_text()

    def call(self, method, *params):
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"http://{self.api}/v2/foreign", body.encode(), DEADLINE) as reply:
            return json.load(reply)["result"]["Ok"]

    def chain(self):
        """The header of each block after the genesis."""
        return [self.call("get_header", height, None, None)
                for height in range(1, self.call("get_tip")["height"] + 1)]


def test_two_agents_mine_twenty_blocks(programs, free_port, farm, tmp_path):
    node = Node(programs, tmp_path / "node", free_port)
    controller = farm.controller({"name": "node", "url": f"stratum+tcp://{node.stratum}",
                                  "algorithm": "cuckatoo15", "user": "farm"})
    wait_until(controller.is_ready, "the node's first job")
    assert listening_addresses([node.process.pid]) == [LOOPBACK] * 3  # peers, API and Stratum
    names = {farm.agent(controller).name for _ in range(2)}

    def finders():
        """For each block of the chain, the rig that the ledger credits with it."""
        blocks = [(block["nonce"], tuple(block["cuckoo_solution"])) for block in node.chain()]
        rigs = {(int(row["nonce"]), tuple(row["proof"])): row["rig"] for row in controller.shares()}
        return [rigs[block] for block in blocks]

    wait_until(lambda: node.call("get_tip")["height"] >= BLOCKS and set(finders()) == names,
               f"{BLOCKS} blocks, some from each rig", timeout=5 * DEADLINE)
    farm.stop()

    rows = controller.shares()
    accepted = sorted(int(row["nonce"]) for row in rows if row["outcome"] == "accepted")
    assert {row["outcome"] for row in rows} <= {"accepted", "stale"}
    assert sorted(map(int, re.findall(r"Got share .* nonce (\d+),", node.log))) == accepted
    assert [line for line in node.log.splitlines()
            if "ERROR" in line and "stratum" in line and "too late" not in line] == []
    assert_disjoint(controller.leases())
    print(f"{len(finders())} blocks, {len(accepted)} accepted, {len(rows) - len(accepted)} stale")
