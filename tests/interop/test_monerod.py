"""A real monerod accepts the farm's blocks, and computes the same hashes as the verifier."""

import json
import os
import random
import shutil
import urllib.request

import pytest

from harness import DEADLINE, wait_until
from harness.cryptonote import digest
from harness.invariants import assert_disjoint
from harness.sockets import LOOPBACK, listening_addresses

MONEROD = os.environ.get("ROOKERY_MONEROD") or shutil.which("monerod")
# Made up, for testnet and for regtest. Never send funds to them.
ADDRESS = ("9vWx1vQmqjsJ8QgRfFWTzmJ8QgRfFWTzmJ8QgRfFWTzmJ7suhUXwdrDJ8QgRfFWTzmJ8QgRfFWTzmJ8QgRf"
           "FWTzmCaX3TNi")
MAIN_ADDRESS = ("44yQXfkWZNmJ8QgRfFWTzmJ8QgRfFWTzmJ8QgRfFWTzmJ7suhUXwdrDJ8QgRfFWTzmJ8Qg"
                "RfFWTzmJ8QgRfFWTzmCYrSgjJ")
ENOUGH = 5
SLOW = os.environ.get("ROOKERY_TEST_SLOW")

pytestmark = pytest.mark.skipif(
    not MONEROD, reason="no Monero node: install `monero`, or put its path in ROOKERY_MONEROD")


class Node:
    """A new chain, which on testnet starts with cn/0. It listens for RPC alone, on loopback."""

    def __init__(self, programs, folder, free_port, network="--testnet", login=None):
        port = free_port()
        self.url = f"http://127.0.0.1:{port}"
        self.login = login
        process = programs.start(
            os.path.abspath(MONEROD), network, "--offline", "--fixed-difficulty", 2,
            "--data-dir", folder, "--non-interactive", "--no-zmq", "--no-igd",
            "--disable-dns-checkpoints", "--check-updates", "disabled",
            "--rpc-bind-ip", "127.0.0.1", "--rpc-bind-port", port,
            "--p2p-bind-ip", "127.0.0.1", "--p2p-bind-port", free_port(),
            "--rpc-ssl", "disabled", "--disable-rpc-ban", "--max-concurrency", 1,
            *(["--rpc-login", ":".join(login)] if login else []),
            env={"MONERO_USE_CNV4_JIT": 0})
        wait_until(lambda: "Starting p2p net loop" in process.stdout, "monerod to start")
        assert listening_addresses([process.pid]) == [LOOPBACK]

    def config(self, name="main", **keys):
        user, password = self.login or (None, None)
        return {"name": name, "url": self.url, "algorithm": "cn/0", "address": ADDRESS,
                "user": user, "password": password, **keys}

    def call(self, method, **params):
        request = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with direct.open(f"{self.url}/json_rpc", request.encode(), DEADLINE) as reply:
            return json.load(reply)["result"]

    def height(self):
        return self.call("get_block_count")["count"] - 1


@pytest.fixture
def node(programs, free_port, tmp_path):
    return Node(programs, tmp_path / "node", free_port)


def test_monerod_accepts_five_blocks(node, farm, programs):
    programs.env["POCL_MAX_PTHREAD_COUNT"] = "1"  # for small batches: each yields one block
    controller = farm.controller(node.config())
    farm.agent(controller)
    wait_until(lambda: node.height() >= ENOUGH, f"{ENOUGH} blocks", timeout=5 * DEADLINE)
    farm.stop()
    rows = controller.shares()
    chain = node.call("get_block_headers_range", start_height=1, end_height=node.height())
    assert ([f"block {block['hash']}" for block in chain["headers"]]
            == [row["reason"] for row in rows if row["outcome"] == "accepted"])
    assert {row["outcome"] for row in rows} <= {"accepted", "stale", "local"}
    assert_disjoint(controller.leases())
    print(f"{len(chain['headers'])} blocks, each accepted under its id; none rejected")


def test_monerod_computes_the_same_hashes_and_needs_an_address(node, farm):
    source = random.Random(1)
    count = 100 if SLOW else 4
    for algorithm, version in {"cn/0": 1, "cn/1": 7, "cn/2": 8}.items():
        for _ in range(count):
            blob = source.randbytes(source.randint(43, 407))
            assert digest(algorithm, blob).hex() == node.call(
                "calc_pow", major_version=version, height=1, block_blob=blob.hex())
    print(f"{count} random inputs agree for each of cn/0, cn/1 and cn/2")
    farm.controller(node.config(address=ADDRESS[:-1])).wait_for_log("check address")


@pytest.mark.slow
def test_monerod_needs_its_credentials_and_a_chain_before_randomx(programs, free_port, farm,
                                                                  tmp_path):
    node = Node(programs, tmp_path / "node", free_port, "--regtest", ("farm", "secret"))
    controller = farm.controller(node.config("known", address=MAIN_ADDRESS),
                                 node.config("unknown", password="wrong"))
    controller.wait_for_log("pool known.*mined with RandomX")
    controller.wait_for_log("pool unknown.*RPC credentials")
