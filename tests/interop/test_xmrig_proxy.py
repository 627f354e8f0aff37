"""A real xmrig-proxy in NiceHash mode passes the farm's shares on to a mock pool."""

import json
import os
import shutil

import pytest

from harness import DEADLINE, wait_until
from harness.cryptonote import NONCE_AT, CryptoNotePool
from harness.hash_pools import assert_hashes_sound
from harness.sockets import LOOPBACK, listening_addresses

PROXY = os.environ.get("ROOKERY_XMRIG_PROXY") or shutil.which("xmrig-proxy")
ENOUGH = 10

pytestmark = pytest.mark.skipif(
    not PROXY, reason="no xmrig-proxy: put it on PATH, or its path in ROOKERY_XMRIG_PROXY")


def start_proxy(programs, folder, port, pool):
    """With its donation off, the mock is the only pool that it knows."""
    config = folder / "proxy.json"
    config.write_text(json.dumps({
        "mode": "nicehash", "donate-level": 0,
        "bind": [{"host": "127.0.0.1", "port": port, "tls": False}],
        "pools": [{"url": f"127.0.0.1:{pool.port}", "user": "wallet", "pass": "x",
                   "algo": pool.algorithm.name}],
        "http": {"enabled": False}, "watch": False, "autosave": False, "colors": False}))
    proxy = programs.start(os.path.abspath(PROXY), "--config", config)
    wait_until(lambda: proxy.returncode is not None
               or (pool.logins and listening_addresses([proxy.pid])), "xmrig-proxy to start")
    assert listening_addresses([proxy.pid]) == [LOOPBACK]


def test_xmrig_proxy_accepts_shares_in_nicehash_mode(programs, free_port, farm, pools, tmp_path):
    pool = pools(CryptoNotePool, difficulty=2)
    port = free_port()
    start_proxy(programs, tmp_path, port, pool)
    # The upper half of a 32-bit nonce would spoil the proxy's byte, even if that is 0.
    controller = farm.controller(pool.config(url=f"127.0.0.1:{port}"), partition="2/2")
    farm.agent(controller)
    wait_until(lambda: len(pool.accepted()) >= ENOUGH // 2, "shares", timeout=5 * DEADLINE)
    pool.wait_for_accepted(ENOUGH // 2, pool.new_block())
    assert_hashes_sound(farm, pool)
    assert len({share.header[NONCE_AT + 3] for share in pool.accepted()}) == 1
    assert max(lease.last for lease in controller.leases()) < 2**24
    print(f"{len(pool.accepted())} shares accepted through the proxy, none rejected")
