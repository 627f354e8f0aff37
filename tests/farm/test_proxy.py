"""A pool is reached through its SOCKS5 proxy, and through no other."""

from contextlib import closing

import pytest

from harness import wait_until
from harness.certificates import Authority
from harness.grin_pools import GrinNode
from harness.hash_pools import Dcrd
from harness.socks import SocksProxy

LOGIN = (b"farm", b"p@ss:w%rd")


@pytest.fixture
def proxy(free_port):
    with closing(SocksProxy(free_port(), LOGIN)) as made:
        yield made


def through(proxy, pool, login="farm:p%40ss:w%rd", **keys):
    config = pool.config(proxy=f"SOCKS5://{login}@127.0.0.1:{proxy.port}", **keys)
    return {**config, "url": config["url"].replace("127.0.0.1", "localhost")}


@pytest.mark.parametrize("kind, encrypted", [(GrinNode, False), (GrinNode, True), (Dcrd, True)])
def test_the_proxy_gets_the_name_and_the_login(farm, pools, proxy, tmp_path, kind, encrypted):
    authority = Authority(tmp_path / "authority")
    pool = pools(kind, difficulty=2, tls=authority.server() if encrypted else None)
    proxy.start(pool.port)
    controller = farm.controller(
        through(proxy, pool, **({"pin": authority.pin} if encrypted else {})), started=False)
    controller.start(env={"no_proxy": "*", "NO_PROXY": "*"})
    wait_until(controller.is_ready, "a job")
    assert set(proxy.asked_for) == {(b"localhost", pool.port)}


@pytest.mark.parametrize("running, cause", [(False, "connect"), (True, "rejected by the SOCKS5")])
def test_nothing_connects_directly_when_the_proxy_fails(farm, pools, proxy, running, cause):
    pool = pools()
    if running:
        proxy.start(pool.port)
    controller = farm.controller(through(proxy, pool, login="farm:hunter2"))
    controller.wait_for_log(f"main.*{cause}")
    assert not controller.is_ready() and not pool.miners and pool.logins == []
    assert "hunter2" not in controller.log + str(controller.status())


def test_proxy_variables_do_not_divert_the_pool_connection(farm, pools):
    pool, proxy = pools(), pools()
    controller = farm.controller(pool, started=False)
    address = f"http://127.0.0.1:{proxy.port}"
    controller.start(env={"http_proxy": address, "https_proxy": address, "ALL_PROXY": address})
    wait_until(controller.is_ready, "a job")
    assert len(pool.logins) == 1 and not proxy.miners
