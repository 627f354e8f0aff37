"""What service managers rely on: reload, health, and systemd's notifications."""

import socket

import pytest

from harness import DEADLINE

PRACTICE = {"url": "practice://", "algorithm": "cuckatoo15"}


def test_a_refused_reload_says_why_and_mining_goes_on(farm, pools, mock_agents):
    pool = pools()
    controller = farm.controller(pool)
    rig = mock_agents(controller)
    rig.next_lease()

    controller.config["failback\x1b"] = 5
    controller.write_config()
    assert r'unknown key "failback\x1b"' in controller.refusal("reload")
    del controller.config["failback\x1b"]
    controller.config["partition"] = "1/2"
    controller.write_config()
    assert '"partition" has changed, which takes a restart' in controller.refusal("reload")
    rig.next_lease()

    del controller.config["partition"]
    controller.config["pools"].append({**PRACTICE, "name": "spare"})
    controller.write_config()
    assert "reloaded" in controller.ctl("reload")
    assert [each["name"] for each in controller.status()["pools"]] == ["main", "spare"]
    rig.next_lease()
    assert not rig.cancels and controller.status()["faults"]["reload_refused"] == 2


def test_health_tells_running_from_ready_and_stopped(farm, pools):
    controller = farm.controller(pools(started=False))
    assert controller.ctl("health") == "ok\n"
    assert "no pool has work" in controller.refusal("health", "--ready")
    controller.stop()
    assert "no controller is running" in controller.refusal("health")


@pytest.mark.parametrize("abstract", [False, True])
def test_systemd_hears_of_the_start_the_life_and_the_end(farm, tmp_path, abstract):
    controller = farm.controller(PRACTICE, started=False)
    path = str(tmp_path / "n")
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" * abstract + path)
        manager.settimeout(DEADLINE)
        controller.start(env={"NOTIFY_SOCKET": "@" * abstract + path, "WATCHDOG_USEC": "800000"})
        assert [manager.recv(64) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        # Its queue holds only ten, so those that came meanwhile go first.
        manager.setblocking(False)
        with pytest.raises(BlockingIOError):
            while True:
                assert manager.recv(64) == b"WATCHDOG=1"
        manager.settimeout(DEADLINE)
        controller.stop()
        while (state := manager.recv(64)) == b"WATCHDOG=1":
            pass
        assert state == b"STOPPING=1"
