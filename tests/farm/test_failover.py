"""A second pool, a second controller, and a ledger that is out of reach."""

import re
import subprocess

import pytest

from harness import BIN, wait_until
from harness.grin_pools import GrinXnPool
from harness.invariants import assert_disjoint, assert_sound
from harness.tari_pools import TariPool


def active_pools(controller):
    return [pool["name"] for pool in controller.status()["pools"] if pool["active"]]


def test_the_farm_moves_to_the_spare_pool_and_back(farm, pools):
    main, spare = pools(), pools(TariPool)
    controller = farm.controller(main, spare.config("spare"), failback_seconds=1)
    agent = farm.agent(controller)
    main.wait_for_accepted(2)
    assert spare.logins, "the spare is logged in before it is needed"

    main.kill()
    spare.wait_for_accepted(2)
    wait_until(lambda: active_pools(controller) == ["spare"], "the status to follow")

    main.start()
    main.wait_for_accepted(2)
    wait_until(lambda: active_pools(controller) == ["main"], "the status to follow")
    assert agent.log.count("joined") == 1
    rows = assert_sound(farm, main, spare, unanswered=True)
    assert {(row["pool"], row["algorithm"]) for row in rows} == {
        ("main", "cuckatoo15"), ("spare", "cuckaroo15")}


def test_two_pools_that_serve_one_header_get_different_nonces(farm, pools):
    main, spare = pools(), pools()
    spare.refresh(main.jobs[0].header)
    farm.agent(farm.controller(main, spare.config("spare")))
    main.wait_for_accepted(2)
    main.kill()
    spare.wait_for_accepted(2)
    assert_sound(farm, main, spare, unanswered=True)


def test_work_that_returns_gets_new_nonces(farm, pools, mock_agents):
    main, spare = pools(), pools()
    rig = mock_agents(farm.controller(main, spare.config("spare"), failback_seconds=0))

    def work_for(pool, change):
        count = len(rig.leases)
        change()
        wait_until(lambda: any(rig.pre_pow(lease) == pool.jobs[-1].header
                               for lease in rig.leases[count:]), "a lease of that pool's job")

    first = main.jobs[0].header
    work_for(main, rig.want)
    work_for(spare, main.kill)
    work_for(main, main.start)
    work_for(main, main.refresh)
    work_for(main, lambda: main.refresh(first))
    assert_disjoint(rig.ranges())


def test_names_are_looked_up_anew_at_each_attempt(programs, farm, pools, tmp_path):
    """Each program gets a mount namespace in which the test's own file is all that it asks."""
    if subprocess.run(["unshare", "-rm", "true"]).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    hosts, switch = tmp_path / "hosts", tmp_path / "nsswitch.conf"
    hosts.write_text("")
    switch.write_text("hosts: files\n")

    def start(program, *arguments):
        script = ('mount --bind "$1" /etc/hosts && mount --bind "$2" /etc/nsswitch.conf && '
                  'shift 2 && exec "$@"')
        return programs.start("/usr/bin/unshare", "-rm", "sh", "-c", script, "sh", hosts, switch,
                              BIN / program, *arguments, label=program)

    pool = pools()
    settings = farm.controller(pool.config(url=f"pool.test:{pool.port}"), started=False)
    controller = start("rookery-controller", "--config", settings.write_config())
    controller.wait_for_log("pool main .*trying again")
    agent = start("rookery-agent", "run", "--devices", "cpu", "--state-dir", tmp_path / "rig",
                  "--controller", settings.address.replace("127.0.0.1", "farm.test"),
                  "--token-file", settings.token_file)
    agent.wait_for_log("cannot look up the name")
    pool.syncing = True  # so that no worker is needed
    hosts.write_text("127.0.0.1 pool.test farm.test\n")
    wait_until(lambda: pool.logins, "the controller to find its pool")
    agent.wait_for_log("joined")


def test_a_pool_that_stops_answering_shares_is_left(farm, pools):
    main, spare = pools(), pools()
    main.answers_shares = False
    farm.agent(farm.controller(main.config(submit_timeout_seconds=1), spare.config("spare")))
    wait_until(lambda: main.shares, "a share for the silent pool")
    spare.wait_for_accepted(2)
    rows = assert_sound(farm, main, spare, unanswered=True)
    assert "accepted" not in {row["outcome"] for row in rows if row["pool"] == "main"}


def test_a_pool_that_rejects_every_share_is_suspended_until_a_reload(farm, pools):
    main, spare = pools(), pools()
    main.hashed = lambda header, nonce: b"another coin's input"
    controller = farm.controller(main.config(suspend_seconds=3600), failback_seconds=0)
    farm.agent(controller)
    wait_until(lambda: controller.pool()["suspended"], "the suspension")
    wait_until(lambda: controller.device_states() == {"idle"}, "the device to idle")
    assert re.search(r"main +suspended .*Failed to validate", controller.ctl("status"))
    assert controller.pool()["shares"]["rejected"] == 5 and len(main.logins) == 1

    controller.config["pools"].append(spare.config("spare"))
    controller.reload()
    controller.wait_for_count("faults", "pool_suspended", 2)
    spare.wait_for_accepted(1)
    assert controller.pool()["shares"]["rejected"] == 6 and len(main.logins) == 2
    assert_sound(farm, main, spare, unanswered=True, refusals=("bad proof",))


def test_a_standby_takes_over_with_a_partition_of_its_own(farm, pools):
    pool = pools()
    first = farm.controller(pool, partition="1/2")
    standby = farm.controller(pool, partition="2/2", started=False)
    standby.share_identity_of(first)
    standby.start()
    farm.agent(first, standby)
    first.wait_for_count("shares", "accepted", 2)

    first.kill()
    standby.wait_for_count("shares", "accepted", standby.status()["shares"]["accepted"] + 2)
    first.start()
    first.wait_for_count("shares", "accepted", 2)

    assert_sound(farm, pool, unanswered=True)
    assert max(lease.last for lease in first.leases()) < min(
        lease.first for lease in standby.leases())


def test_shares_reach_the_pool_while_the_ledger_cannot_be_written(farm, pools):
    pool = pools(GrinXnPool)
    pool.change_prefixes(4)  # a nonce so short that it is reserved in the ledger
    controller = farm.controller(pool)
    farm.agent(controller)
    pool.wait_for_accepted(1)
    with controller.ledger_locked():
        wait_until(lambda: "ALARM" in controller.ctl("status"), "the alarm")
        pool.wait_for_accepted(2, pool.new_block())
    wait_until(lambda: controller.status()["ledger"]["alarm"] is None, "the ledger to catch up")
    assert_sound(farm, pool)
