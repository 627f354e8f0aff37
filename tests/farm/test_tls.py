"""A pool over TLS is used only when its certificate is right."""

import pytest

from harness import wait_until
from harness.certificates import ELSEWHERE, Authority
from harness.grin_pools import GrinNode
from harness.invariants import assert_sound
from harness.tari_pools import TariPool


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path / "private authority")


@pytest.mark.parametrize("kind", [GrinNode, TariPool])
def test_a_farm_mines_over_tls_and_reconnects(farm, pools, authority, kind):
    pool = pools(kind, tls=authority.server())
    farm.agent(farm.controller(pool.config(ca_file=str(authority.file))))
    pool.wait_for_accepted(2)
    pool.kill()
    pool.start()
    pool.wait_for_accepted(2, pool.new_block())
    assert len(pool.logins) == 2
    assert_sound(farm, pool, unanswered=True)


@pytest.mark.parametrize("certificate, trusted, cause", [
    ({}, False, "issuer|self.signed|not trusted|unknown"),
    ({"days_left": -1}, True, "expired"),
    ({"name": ELSEWHERE}, True, "name")], ids=["unknown authority", "expired", "misnamed"])
def test_a_bad_certificate_is_refused_with_its_reason(
        farm, pools, authority, certificate, trusted, cause):
    pool = pools(tls=authority.server(**certificate))
    controller = farm.controller(pool.config(ca_file=str(authority.file)) if trusted else pool)
    controller.wait_for_log(f"(?i)main.*certificate.*({cause})")
    assert not controller.pool()["healthy"]
    assert pool.logins == []


def test_proxy_variables_do_not_divert_the_pool_connection(farm, pools):
    pool, proxy = pools(), pools()
    controller = farm.controller(pool, started=False)
    address = f"http://127.0.0.1:{proxy.port}"
    controller.start(env={"http_proxy": address, "https_proxy": address, "ALL_PROXY": address})
    wait_until(controller.is_ready, "a job")
    assert len(pool.logins) == 1 and not proxy.miners
