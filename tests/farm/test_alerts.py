"""Alerts, as a webhook on loopback gets them from a real controller with mock rigs."""

import json
from contextlib import closing

from harness import wait_until
from harness.crowd import Rigs
from harness.hash_pools import BitcoinPool
from harness.hashes import Hash
from harness.mock_agent import DEVICE
from harness.webhook import SECRET

ALGORITHM = "blake3-decred"
PRACTICE = {"url": "practice://", "algorithm": ALGORITHM, "practice_difficulty": 2}
HOSTILE = '<!channel> @all `"=1+1\\ & %s'


def start(farm, webhook, *pools, delay=0.02):
    return farm.controller(*pools, webhook_url=webhook.url, alert_delay_seconds=delay)


def easy_lease(controller, rig):
    """One in which every nonce is a solution, since the GPU says that it is so slow."""
    rig.rate = 0.01
    rig.next_lease()
    rig.claim(controller, 1)
    return wait_until(lambda: (lease := rig.next_lease()).target[:4] == b"\xff" * 4 and lease,
                      "an easy lease")


def test_twenty_rigs_make_one_message_and_a_restart_repeats_none(farm, webhook, wire):
    controller = start(farm, webhook, PRACTICE, delay=0.2)
    with closing(Rigs(wire, controller, 20, gpus=1)) as crowd:
        crowd.join()
        controller.stop()
    controller.start()
    message = webhook.wait_for("rig_offline", "started")
    assert message["text"].startswith("20 rigs offline: `rig") and message["count"] == 20
    assert {each["rig"] for each in message["subjects"]} == {f"rig{n}" for n in range(20)}
    wait_until((controller.state_dir / "alerts").exists, "the sent alerts to be saved")
    controller.kill()

    controller.start()
    controller.ctl("rig", "forget", "rig0")
    ended = webhook.wait_for("rig_offline", "ended")
    assert [each["rig"] for each in ended["subjects"]] == ["rig0"]
    assert webhook.news() == [message, ended]


def test_a_message_has_its_text_where_discord_looks_for_it(farm, webhook, pools):
    start(farm, webhook, pools(started=False))
    wait_until(lambda: webhook.tries, "a request")
    assert webhook.tries[0]["content"] == webhook.tries[0]["text"]
    webhook.wait_for("pool_down", "started")


def test_a_crash_loses_no_alert_that_the_webhook_has_not_taken(farm, webhook, pools, mock_agents):
    webhook.status = 503
    pool = pools(started=False)
    controller = start(farm, webhook, pool)
    wait_until(lambda: webhook.tries, "a request")
    mock_agents(controller).hello(devices=[])
    saved = controller.state_dir / "alerts"
    wait_until(lambda: saved.exists() and "gpu_missing" in saved.read_text(), "it to be saved")
    controller.ctl("gpu", "forget", "mock", DEVICE)
    controller.kill()

    pool.start()
    webhook.status = 200
    controller.start()
    assert webhook.wait_for("pool_down", "started") == webhook.tries[0]
    webhook.wait_for("pool_down", "ended")
    webhook.wait_for("gpu_missing", "started")


def test_a_gpus_troubles_start_and_end_and_hostile_text_stays_text(
        farm, webhook, mock_agents, wire):
    controller = start(farm, webhook, PRACTICE)
    rig = mock_agents(controller, HOSTILE, algorithm=ALGORITHM)
    lease = easy_lease(controller, rig)
    header = rig.headers[lease.id]

    def meets_the_pools_target(nonce):
        content = bytearray(header.content)
        for field in header.nonce:
            nonce, part = divmod(nonce, 256**field.width)
            content[field.offset:field.offset + field.width] = part.to_bytes(field.width, "little")
        return Hash(ALGORITHM).score(content) < 2**255

    assert not controller.connected_rigs()[HOSTILE]["withholds"]
    sent = 0
    while sent < 70:
        lease = rig.next_lease()
        for nonce in range(lease.first, lease.last + 1):
            if not meets_the_pools_target(nonce):
                rig.send(solution=rig.solution(lease, nonce, []))
                sent += 1
    assert webhook.wait_for("rig_withholding", "started")["subjects"][0]["rig"] == HOSTILE
    assert f"Rig {HOSTILE} seems to WITHHOLD SHARES" in controller.ctl("status")
    assert b"\nrookery_rigs_withholding 1\n" in controller.get("/metrics")[1]

    rig.send(solution=rig.solution(lease, lease.first - 1, []))
    rig.state = wire.FAILED
    rig.claim(controller, 10**15, reason="it hangs <b>")
    failed = webhook.wait_for("gpu_failed", "started")
    assert failed["subjects"] == [{"rig": HOSTILE, "device": DEVICE, "detail": "it hangs <b>",
                                   "since": failed["subjects"][0]["since"]}]
    assert failed["text"] == (
        r'1 GPU hung or failed: `\x3c!channel\x3e \x40all \x60"=1+1\ \x26 %s` '
        rf"`{DEVICE}` - `it hangs \x3cb\x3e`")
    webhook.wait_for("gpu_wrong", "started")
    webhook.wait_for("gpu_slow", "started")
    assert not webhook.received("gpu_failed", "ended")

    rig.hello(devices=[])
    webhook.wait_for("gpu_missing", "started")
    for condition in ("gpu_failed", "gpu_wrong", "gpu_slow"):
        subject, = webhook.wait_for(condition, "ended")["subjects"]
        assert subject["since"] <= subject["until"]
    assert len(webhook.news()) == 8


def test_pools_and_the_ledger(farm, webhook, pools, mock_agents):
    pool = pools(BitcoinPool, started=False)
    pool.judge_header = lambda *_: "low difficulty"
    controller = start(farm, webhook, pool.config(suspend_seconds=0))
    assert webhook.wait_for("pool_down", "started")["subjects"][0]["pool"] == "main"
    pool.start()
    webhook.wait_for("pool_down", "ended")

    rig = mock_agents(controller, algorithm="tribus")
    lease = easy_lease(controller, rig)
    with controller.ledger_locked():
        for nonce in range(lease.first, lease.first + 5):
            rig.send(solution=rig.solution(lease, nonce, []))
        wait_until(lambda: webhook.received("ledger_failing", "started"), "the ledger's alert")
    wait_until(lambda: webhook.received("ledger_failing", "ended"), "its end")
    assert "rejected 5 " in webhook.wait_for("pool_rejecting", "started")["text"]
    assert len(webhook.news()) == 3


def test_a_webhook_that_hangs_or_fails_delays_no_job_loses_no_alert_and_shows_no_secret(
        farm, webhook, pools, mock_agents, free_port):
    pool = pools()
    webhook.answering.clear()
    controller = start(farm, webhook, pool, pools(started=False).config("spare"))
    wait_until(lambda: webhook.tries, "a request")
    rig = mock_agents(controller)
    rig.next_lease()
    job = pool.new_block()
    wait_until(lambda: job.header == rig.pre_pow(rig.leases[-1]), "the new job")
    controller.stop()
    assert "did not take" not in controller.log  # so all that was while the request hung

    controller.config["webhook_url"] = f"http://{SECRET}@127.0.0.1:{free_port()}/{SECRET}"
    controller.start()
    controller.wait_for_count("faults", "webhook_failed", 1)
    webhook.answering.set()
    webhook.status = 503
    (controller.folder / "url").write_text(webhook.url + "\n")
    controller.config.update(webhook_url=None, webhook_url_file="url")
    controller.reload()
    controller.wait_for_log("HTTP status 503; trying again")
    webhook.status = 200
    controller.reload()
    message = wait_until(lambda: webhook.received("pool_down", "started"), "the alert")[0]
    assert message == webhook.tries[1] and "spare" in message["text"]
    assert SECRET not in controller.log + json.dumps(controller.status())
