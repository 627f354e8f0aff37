"""A pool that is too easy for a GPU. tests/unit/controller/test_budget.c has the large farms."""

import re

import pytest

from harness import wait_until
from harness.hash_pools import BitcoinPool
from harness.hashes import Hash

RATE = 350  # at 100 shares a second, a difficulty of 4


def report_one(rig, lease):
    layout = rig.headers[lease.id]
    field, = layout.nonce
    for nonce in range(lease.first, lease.last + 1):
        header = bytearray(layout.content)
        header[field.offset:field.offset + field.width] = nonce.to_bytes(field.width, "little")
        if Hash("tribus").score(header) <= int.from_bytes(lease.target, "big"):
            return rig.report(rig.solution(lease, nonce, []))


def test_lost_pay_is_in_the_status_the_metrics_and_an_alert(farm, pools, mock_agents, webhook):
    pool = pools(BitcoinPool)
    controller = farm.controller(pool, webhook_url=webhook.url, alert_delay_seconds=0.02)
    rig = mock_agents(controller, algorithm="tribus")
    rig.rate = RATE
    rig.next_lease()
    rig.claim(controller, 1)
    for _ in range(3):
        lease = wait_until(lambda: (new := rig.next_lease()).target[0] == 0x3f and new, "a target")
        report_one(rig, lease)

    assert "75 % of the pay is lost" in webhook.wait_for("pool_too_easy", "started")["text"]
    assert controller.pool()["pay_lost"] == pytest.approx(0.75)
    assert "difficulty is too low" in controller.ctl("status")
    metrics = dict(re.findall(r'^rookery_pool_(\w+){pool="main"} (.+)$',
                              controller.get("/metrics")[1].decode(), re.MULTILINE))
    assert float(metrics["pay_lost_ratio"]) == pytest.approx(0.75)
    assert float(metrics["shares_lost_total"]) == pytest.approx(9)
