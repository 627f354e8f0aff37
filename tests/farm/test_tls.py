"""A pool over TLS is used only when its certificate is right."""

import pytest

from harness import wait_until
from harness.certificates import ELSEWHERE, Authority
from harness.grin_pools import GrinNode
from harness.hash_pools import Dcrd
from harness.invariants import assert_sound
from harness.tari_pools import TariPool

OTHER_PIN = f"sha256//{'A' * 43}="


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
    ({"self_signed": True}, False, "self.signed|not trusted"),
    ({"days_left": -1}, True, "expired"),
    ({"name": ELSEWHERE}, True, "name")],
    ids=["unknown authority", "self-signed", "expired", "misnamed"])
def test_a_bad_certificate_is_refused_with_its_reason(
        farm, pools, authority, certificate, trusted, cause):
    pool = pools(tls=authority.server(**certificate))
    controller = farm.controller(pool.config(ca_file=str(authority.file)) if trusted else pool)
    controller.wait_for_log(f"(?i)main.*certificate.*({cause})")
    assert not controller.pool()["healthy"]
    assert pool.logins == []


@pytest.mark.parametrize("kind", [GrinNode, Dcrd])
def test_a_pin_admits_that_key_alone(farm, pools, authority, kind):
    pool = pools(kind, difficulty=2, tls=authority.server(self_signed=True, name=ELSEWHERE))
    controller = farm.controller(pool.config(pin=OTHER_PIN))
    controller.wait_for_log("(?i)main.*public key does not match")
    assert not controller.is_ready() and pool.logins == []
    controller.config["pools"][0]["pin"] = [OTHER_PIN, authority.pin]
    controller.reload()
    wait_until(controller.is_ready, "a job")


@pytest.mark.parametrize("days_left, right_pin, cause", [
    (-1, True, "expired"), (1, False, "public key does not match")])
def test_a_pin_beside_a_ca_file_must_hold_too(farm, pools, authority, days_left, right_pin, cause):
    pool = pools(tls=authority.server(days_left=days_left))
    controller = farm.controller(pool.config(pin=authority.pin if right_pin else OTHER_PIN,
                                             ca_file=str(authority.file)))
    controller.wait_for_log(f"(?i)main.*{cause}")
    assert pool.logins == []
