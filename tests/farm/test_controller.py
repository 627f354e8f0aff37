"""Starting, checking, reloading and stopping a controller, and what it shows of its rigs."""

import json
import signal
import socket

import pytest

from harness import wait_until
from harness.invariants import assert_disjoint
from harness.mock_agent import DEVICE

PRACTICE = {"url": "practice://", "algorithm": "cuckatoo15"}


def refusal(programs, controller, status, *flags):
    return programs.run("rookery-controller", "--config", controller.write_config(), *flags,
                        status=status).stderr


def test_check_lists_the_pools_and_starts_nothing(programs, farm, pools):
    url = f"127.0.0.1:{pools().port}"
    controller = farm.controller(PRACTICE, *(
        {"name": coin, "url": url, "coin": coin, "password": "hush"}
        for coin in ("grin", "mwc", "tari")), started=False)
    shown = programs.run("rookery-controller", "--config", controller.write_config(), "--check")
    _, *listed, no_owners, _ = shown.stdout.splitlines()
    assert no_owners.startswith('It has no "owners"')
    assert [line.split(", ", 1)[1] for line in listed] == [
        "cuckatoo15, earns nothing", "cuckatoo32, protocol grin", "cuckatoo31, protocol grin",
        "cuckaroo29, protocol tari"]
    assert "hush" not in shown.stdout and not controller.state_dir.exists()

    controller.config["partitoin"] = "1/2"
    assert '"partition"' in refusal(programs, controller, 2, "--check")


@pytest.mark.parametrize("key, cause", [
    ("state_dir", "another controller"), ("listen", "in use"), ("http", "in use")])
def test_a_second_controller_cannot_take_what_the_first_holds(programs, farm, key, cause):
    first, second = farm.controller(PRACTICE), farm.controller(PRACTICE, started=False)
    second.config[key] = first.config[key]
    assert cause in refusal(programs, second, 1)
    assert first.is_ready()


def test_the_identity_is_private_lasting_and_never_replaced(programs, farm):
    controller = farm.controller(PRACTICE)
    identity, token = controller.state_dir / "identity", controller.token_file.read_text()
    assert {path.stat().st_mode & 0o777 for path in (identity, controller.token_file)} == {0o600}
    controller.stop()
    controller.token_file.unlink()
    controller.start()
    assert controller.token_file.read_text() == token
    controller.stop()

    damaged = identity.read_text()[:-9]
    identity.write_text(damaged)
    assert "identity is damaged" in refusal(programs, controller, 1)
    assert identity.read_text() == damaged


def test_a_reload_keeps_what_did_not_change_and_a_bad_one_changes_nothing(farm, pools, mock_agents):
    main, better = pools(), pools()
    controller = farm.controller(main)
    rig = mock_agents(controller)
    rig.next_lease()

    good = controller.config
    for count, (changes, cause) in enumerate(
            [({"pools": []}, '"pools" must'), ({"partition": "1/2"}, '"partition".*restart')], 1):
        controller.config = {**good, **changes}
        controller.reload()
        controller.wait_for_count("faults", "reload_refused", count)
        controller.wait_for_log(cause)
    assert controller.pool()["active"] and not rig.cancels

    for entries, chosen in [([better.config("better"), main.config()], better),
                            ([main.config()], main)]:
        controller.config = {**good, "pools": entries}
        controller.reload()
        wait_until(lambda: rig.pre_pow(rig.leases[-1]) == chosen.jobs[-1].header, "the best pool")
    wait_until(lambda: not better.miners, "the removed pool's connection to close")
    assert len(main.logins) == 1
    assert_disjoint(rig.ranges())


@pytest.mark.parametrize("free_bytes", [2, 4, 5, 8])
def test_no_nonce_is_leased_again_after_a_crash_however_short_the_nonce(
        farm, pools, mock_agents, free_bytes):
    pool = pools()
    template = pool.template
    pool.template = lambda miner, job: {**template(miner, job), "xn": "ab" * (8 - free_bytes)}
    controller = farm.controller(pool)
    rig = mock_agents(controller)
    for _ in range(2):
        rig.next_lease()
        rig.next_lease()
        controller.kill()
        controller.start()
        rig.connect(controller)
        rig.join()
    assert rig.next_lease().last < 256**free_bytes
    assert len({lease.header for lease in rig.ranges()}) == 1
    assert_disjoint(rig.ranges())


def test_a_clone_waits_until_its_original_has_gone(farm, mock_agents, wire):
    controller = farm.controller(PRACTICE)
    original = mock_agents(controller)
    clone = mock_agents(controller, joined=False, keys=original.keys)
    clone.hello()
    wait_until(lambda: clone.refusals, "the refusal")
    assert clone.refusals[0].reason == wire.Refuse.KEY_IN_USE
    assert original.next_lease() and not original.refusals

    original.close()
    wait_until(lambda: not controller.connected_rigs(), "the rig to be missed")
    assert controller.status()["rigs"][0]["devices"][0]["state"] == "offline"
    clone.join()
    assert clone.next_lease()


def test_status_says_why_a_device_has_no_work_and_keeps_a_rigs_text_as_text(
        farm, mock_agents, wire):
    controller = farm.controller(PRACTICE)
    name = 'rig "é" %s\\n'
    rig = mock_agents(controller, name, algorithm="cuckaroo29")
    rig.state = wire.IDLE
    rig.want()
    wait_until(lambda: controller.device_states() == {"idle"}, "its report")
    wait_until(lambda: "no configured pool's algorithm" in controller.ctl("status"), "the reason")
    assert name in controller.ctl("status")
    assert json.loads(controller.ctl("status", "--json"))["rigs"][0]["name"] == name
    assert not rig.welcome.has_work and not rig.leases

    rig.hello(devices=[])
    wait_until(lambda: controller.device_states() == {"missing"}, f"{DEVICE} to be missed")


def test_sigint_stops_it_cleanly_while_a_pool_is_down(farm, pools):
    controller = farm.controller(pools(started=False))
    controller.wait_for_log("cannot connect")
    assert "cannot connect" in controller.pool()["reason"]
    controller.process.send_signal(signal.SIGINT)
    assert controller.process.wait() == 0


def test_clients_that_leave_before_their_status_is_written_do_no_harm(farm, mock_agents):
    controller = farm.controller(PRACTICE)
    mock_agents(controller).next_lease()

    def ask_and_leave():
        for _ in range(50):
            with socket.create_connection(("127.0.0.1", controller.http_port)) as client:
                client.sendall(b"GET /api/v1/status HTTP/1.0\r\n\r\n")

    ask_and_leave()
    assert list(controller.connected_rigs()) == ["mock"]
    controller.process.send_signal(signal.SIGSTOP)
    ask_and_leave()
    controller.stop()
