"""What the agent tells the programs on its rig: the status file, `health`, and systemd."""

import json
import socket
from contextlib import closing
from datetime import datetime, timedelta, timezone

import pytest

from harness import DEADLINE, wait_until
from harness.fake_icd import amd, machine, needs_fake_icd
from harness.mock_controller import ENDLESS, MockController


@pytest.fixture
def controller(wire, free_port, tmp_path):
    with closing(MockController(wire, free_port(), tmp_path / "join-token")) as mock:
        yield mock


@pytest.fixture
def command(controller, tmp_path):
    return ["rookery-agent", "run", "--controller", controller.address, "--token-file",
            controller.token_file, "--state-dir", tmp_path / "state"]


def wait_for_status(path, condition, what):
    __tracebackhide__ = True

    def matching():
        status = path.exists() and json.loads(path.read_text())
        return status and condition(status) and status

    return wait_until(matching, what)


def test_the_status_file_follows_the_rig(controller, programs, command, tmp_path):
    path = tmp_path / "run" / "status.json"
    path.parent.mkdir()
    env = {"ROOKERY_STATUS_FILE": path}
    agent = programs.start(*command, "--devices", "cpu", env=env)
    status = wait_for_status(path, bool, "the file")
    assert status["format"] == 1 and not status["connected"] and status["sessions"] == 0
    assert status["version"] in programs.run("rookery-agent", "--version").stdout
    [device] = status["devices"]
    assert device.pop("model") and device == {
        "id": "cpu0", "state": "idle", "reason": "", "algorithm": None, "unit": None, "rate": 0,
        "temperature_celsius": None, "power_watts": None, "fan_percent": None,
        "core_clock_mhz": None, "memory_clock_mhz": None}
    assert programs.run("rookery-agent", "health", env=env).stdout == "healthy\n"

    shares = {"accepted": 7, "rejected": 3, "stale": 2, "invalid": 1}
    controller.pulse = {"verdicts": shares}
    controller.start()
    controller.wait_for_need()
    controller.lease(2**32, ENDLESS)
    status = wait_for_status(
        path, lambda now: now["devices"][0]["rate"] > 0 and now["shares"] == shares, "mining")
    assert status["connected"] and status["sessions"] == 1 and status["uptime_seconds"] >= 1
    assert [status["devices"][0][key] for key in ("state", "algorithm", "unit")] == [
        "mining", "cuckatoo15", "graphs"]

    path.parent.rename(tmp_path / "away")
    agent.wait_for_log("cannot write the status file .*; mining goes on")
    path.parent.mkdir()
    wait_until(path.exists, "the file to return")
    agent.stop()
    assert not list(path.parent.iterdir())
    assert "No such file" in programs.run("rookery-agent", "health", env=env, status=1).stdout


def dated(hours, format=1):
    time = datetime.now(timezone.utc) + timedelta(hours=hours)
    return json.dumps({"format": format, "time": f"{time:%Y-%m-%dT%H:%M:%S}.000Z"})


def test_health_says_what_is_wrong_with_the_file(programs, tmp_path):
    path = tmp_path / "status.json"
    for text, complaint in ((dated(-1), "s old"), (dated(1), "in the future"),
                            (dated(0, format=2), "not a status file"), ("{", "not a status file")):
        path.write_text(text)
        run = programs.run("rookery-agent", "health", "--status-file", path, status=1)
        assert complaint in run.stdout


def test_a_status_file_that_cannot_be_is_refused(programs, command, tmp_path):
    for path, complaint in (tmp_path, "plain file"), (tmp_path / "no" / "file", "No such file"):
        assert complaint in programs.run(*command, "--status-file", path, status=2).stderr


@needs_fake_icd
def test_systemd_hears_of_the_start_signs_of_life_and_the_stop(programs, command):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("")
        systemd.settimeout(DEADLINE)
        agent = programs.start(*command, env={
            **machine(AMD=[amd("Ellesmere", "Radeon RX 580", 3)]), "WATCHDOG_USEC": 800_000,
            "NOTIFY_SOCKET": "@" + systemd.getsockname()[1:].decode()})
        assert [systemd.recv(64) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
        agent.stop()
        while (said := systemd.recv(64)) == b"WATCHDOG=1":
            pass
        assert said == b"STOPPING=1"
