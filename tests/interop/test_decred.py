"""A real dcrd on simnet accepts the farm's blocks, and a real dcrpool its shares."""

import base64
import json
import os
import re
import shutil
import ssl
import urllib.request

import pytest

from harness import DEADLINE, wait_until
from harness.invariants import assert_disjoint
from harness.sockets import LOOPBACK, listening_addresses

DCRD = os.environ.get("ROOKERY_DCRD") or shutil.which("dcrd")
DCRPOOL = os.environ.get("ROOKERY_DCRPOOL") or shutil.which("dcrpool")
DCRPOOL_GUI = os.environ.get("ROOKERY_DCRPOOL_GUI")
ADDRESS = "SsXciQNTo3HuV5tX3yy4hXndRWgLMRVC7Ah"
ENOUGH = 20

pytestmark = pytest.mark.skipif(
    not DCRD, reason="no Decred node: put `dcrd` on PATH, or its path in ROOKERY_DCRD")


class Node:
    """Simnet has no seeds. It listens for RPC alone, on loopback."""

    def __init__(self, programs, folder, free_port):
        self.address = f"127.0.0.1:{free_port()}"
        self.certificate = folder / "rpc.cert"
        self.process = programs.start(
            os.path.abspath(DCRD), "--simnet", f"--appdata={folder}", "--rpcuser=farm",
            "--rpcpass=secret", f"--rpclisten={self.address}", "--nolisten", "--noseeders",
            "--nodiscoverip", f"--miningaddr={ADDRESS}")
        wait_until(lambda: "RPC server listening" in self.process.stdout, "dcrd to start")
        assert listening_addresses([self.process.pid]) == [LOOPBACK]

    def config(self):
        return {"url": f"https://{self.address}", "algorithm": "blake3-decred", "user": "farm",
                "password": "secret", "ca_file": str(self.certificate)}

    def call(self, method, *params):
        request = urllib.request.Request(
            f"https://{self.address}",
            json.dumps({"jsonrpc": "1.0", "id": 1, "method": method, "params": params}).encode(),
            {"Authorization": "Basic " + base64.b64encode(b"farm:secret").decode()})
        direct = urllib.request.build_opener(
            urllib.request.ProxyHandler({}),
            urllib.request.HTTPSHandler(context=ssl.create_default_context(
                cafile=self.certificate)))
        with direct.open(request, timeout=DEADLINE) as reply:
            return json.load(reply)["result"]

    def chain(self):
        """The header of each block after the genesis, in hex."""
        return [self.call("getblockheader", self.call("getblockhash", height), False)
                for height in range(1, self.call("getblockcount") + 1)]


def mine(farm, node, pool, is_enough):
    """Returns the ledger's rows, which hold every block of the chain."""
    controller = farm.controller(pool)
    farm.agent(controller)
    wait_until(lambda: is_enough(controller), f"{ENOUGH} accepted", timeout=5 * DEADLINE)
    farm.stop()
    rows = controller.shares()
    accepted = {row["input"] for row in rows if row["outcome"] == "accepted"}
    blocks = node.chain()
    assert len(accepted) >= ENOUGH and blocks and set(blocks) <= accepted
    assert {row["outcome"] for row in rows} <= {"accepted", "stale", "local"}
    assert_disjoint(controller.leases())
    print(f"{len(blocks)} blocks, {len(accepted)} accepted, none rejected")
    return rows


def test_dcrd_accepts_twenty_blocks(programs, free_port, farm, tmp_path):
    node = Node(programs, tmp_path / "node", free_port)
    mine(farm, node, node.config(), lambda _: node.call("getblockcount") >= ENOUGH)


def test_dcrd_needs_its_certificate_and_its_credentials(programs, free_port, farm, tmp_path):
    pool = Node(programs, tmp_path / "node", free_port).config()
    controller = farm.controller({**pool, "name": "untrusted", "ca_file": None},
                                 {**pool, "name": "unknown", "password": "wrong"},
                                 {**pool, "name": "outdated", "algorithm": "blake256-decred"})
    controller.wait_for_log("untrusted.*name it in ca_file")
    controller.wait_for_log("unknown.*RPC credentials")
    controller.wait_for_log("outdated.*is mined with blake3-decred")
    assert not controller.is_ready()


@pytest.mark.skipif(not (DCRPOOL and DCRPOOL_GUI), reason=(
    "no dcrpool: put it on PATH or in ROOKERY_DCRPOOL, and its internal/gui folder in "
    "ROOKERY_DCRPOOL_GUI"))
def test_dcrpool_accepts_twenty_shares(programs, free_port, farm, tmp_path):
    node = Node(programs, tmp_path / "node", free_port)
    stratum = f"127.0.0.1:{free_port()}"
    server = programs.start(
        os.path.abspath(DCRPOOL), f"--appdata={tmp_path / 'pool'}", "--activenet=simnet",
        "--solopool", "--adminpass=x", "--rpcuser=farm", "--rpcpass=secret",
        f"--dcrdrpchost={node.address}", f"--dcrdrpccert={node.certificate}",
        f"--guidir={os.path.abspath(DCRPOOL_GUI)}", f"--minerlisten={stratum}",
        f"--guilisten=127.0.0.1:{free_port()}")
    wait_until(lambda: len(listening_addresses([server.pid])) == 2, "dcrpool to start")
    assert listening_addresses([server.pid]) == [LOOPBACK] * 2
    pool = {"name": "main", "url": stratum, "coin": "decred", "network": "simnet", "user": "farm"}

    # The default user agent is admitted, and a share is a second's work of the GPU it stands for.
    usual = farm.controller(pool, {**pool, "name": "stranger", "user_agent": "rookery/1.0.0"})
    usual.wait_for_log("stranger.*is unsupported.*check user_agent")
    wait_until(usual.is_ready, "a job")
    assert usual.pool()["difficulty"] == str(5 * 10**9)

    mine(farm, node, {**pool, "user_agent": "cpuminer/1.0.0"},
         lambda controller: controller.status()["shares"]["accepted"] >= ENOUGH)
    assert not re.search("limit reached|not less than its corresponding", server.stdout)
