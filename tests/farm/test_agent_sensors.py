"""Sensors and the temperature limit, on a fake NVML and a fake sysfs; and on a real GPU."""

import json
import os
import re
import shutil
import signal
from contextlib import closing
from pathlib import Path

import pytest

from harness import wait_until
from harness.fake_icd import AMD, amd, gpu, machine, needs_fake_icd, nvidia
from harness.mock_controller import ENDLESS, finished
from harness.rig import A, B, C, Rig
from harness.sockets import listening_addresses

FIELDS = "temperature_celsius", "power_watts", "fan_percent", "core_clock_mhz", "memory_clock_mhz"
IN_FLIGHT = 8  # the most graphs that a GPU may finish after its lease has ended
GEFORCE = {"temperature": 61, "power": 215_500, "fan": 48, "clock0": 1905, "clock1": 1,
           "clock2": 9501}
RADEON = {"temp1_input": 57_000, "temp2_input": 80_000, "power1_average": 131_250_000, "pwm1": 102,
          "freq1_input": 1_150_000_000, "freq2_input": 2_000_000_000}


@pytest.fixture
def rig(programs, wire, free_port, tmp_path):
    with closing(Rig(programs, wire, free_port(), tmp_path)) as made:
        yield made


def devices(programs, env=None):
    run = programs.run("rookery-agent", "devices", "--json", env=env)
    return {each["device"]: each for each in map(json.loads, run.stdout.splitlines())}


def readers(rig, device):
    return [int(pid) for pid in
            re.findall(rf"{device}: its reader of sensors is process (\d+)", rig.agent.stderr)]


def at(degrees):
    return lambda report: report.sensors.temperature_millicelsius == 1000 * degrees


@needs_fake_icd
@pytest.mark.parametrize("order", [1, -1])
def test_each_gpu_shows_its_own_sensors_in_whatever_order_it_is_listed(rig, order):
    rig.set_nvml(0xab, **GEFORCE)
    rig.set_nvml(4, old_temperature=33, power=70_000)
    rig.set_hwmon(A, 7, **RADEON)
    rig.set_hwmon(B, 2, temp1_input=-4_500, power1_average="", power1_input=9_000_000)
    rig.set_hwmon(C, 3, temp1_input=511_000, pwm1="full", freq1_input=2**63)
    env = {**rig.env, **machine(
        NVIDIA=[nvidia("GeForce", bus) for bus in (0xab, 4, 5)][::order],
        AMD=[amd("Ellesmere", "Radeon", bus) for bus in (1, 2, 3)][::order])}
    gpus = devices(rig.programs, env)
    assert {name[5:7]: [each[key] for key in FIELDS] for name, each in gpus.items()} == {
        "01": [57, 131.25, 40, 1150, 2000], "02": [-4.5, 9, None, None, None], "03": [None] * 5,
        "04": [33, 70, None, None, None], "05": [None] * 5, "ab": [61, 215.5, 48, 1905, 9501]}
    assert gpus[A]["sensors_error"] is None and "no sensor file" in gpus[C]["sensors_error"]
    text = rig.programs.run("rookery-agent", "devices", env=env).stdout
    assert "  sensors: 61 °C, 215.5 W, fan 48 %, core 1905 MHz, memory 9501 MHz\n" in text
    assert "  no sensors: NVML cannot reach the GPU: Not Found\n" in text


@needs_fake_icd
def test_devices_says_why_a_gpu_has_no_sensors(rig, tmp_path):
    (tmp_path / "libnvidia-ml.so.1").touch()
    geforce = machine(NVIDIA=[nvidia("GeForce", 1)])
    for env, cause in (({**geforce, "FAKE_NVML": None}, "does not start: Driver Not Loaded"),
                       ({**geforce, "LD_LIBRARY_PATH": tmp_path}, 'capability "utility"'),
                       (machine(AMD=[amd("Ellesmere", "Radeon", 1)]), "cannot open /sys/bus"),
                       (machine(Mesa=[gpu(AMD, "POLARIS10")]), "gives no PCI address")):
        [only] = devices(rig.programs, {**rig.env, **env}).values()
        assert cause in only["sensors_error"]


@needs_fake_icd
def test_idle_gpus_report_sensors_and_energy_and_a_stuck_call_costs_one_gpu(rig):
    controller = rig.controller
    rig.set_nvml(1, **GEFORCE, energy=10**12)
    rig.set_nvml(2, **GEFORCE)
    rig.set_hwmon(C, **RADEON)
    agent = rig.start(machine=machine(NVIDIA=[nvidia("GeForce", 1), nvidia("GeForce", 2)],
                                      AMD=[amd("Ellesmere", "Radeon", 3)]))
    first = controller.wait_for_gpu(A, "IDLE", at(61))
    assert (first.sensors.known, first.sensors.power_mw, first.energy_mj) == (31, 215_500, 0)
    controller.wait_for_gpu(B, "IDLE", at(61))
    assert "libnvidia-ml" in Path(f"/proc/{readers(rig, A)[0]}/maps").read_text()
    assert "libnvidia-ml" not in Path(f"/proc/{agent.pid}/maps").read_text()
    assert listening_addresses([agent.pid, *agent.descendants()]) == []

    rig.set_nvml(2, **{**GEFORCE, "fan": "hang"})
    rig.set_nvml(1, **GEFORCE, energy=10**12 + 1234)
    controller.wait_for_gpu(A, "IDLE", lambda report: report.energy_mj == 1234)
    rig.set_nvml(1)
    agent.wait_for_log(f"{A} .*no sensors: NVML gives no reading: GPU is lost")
    rig.set_nvml(1, temperature=40, energy=500)
    assert controller.wait_for_gpu(A, "IDLE", at(40)).energy_mj == 1234
    rig.set_nvml(1, temperature=41, energy=600)
    assert controller.wait_for_gpu(A, "IDLE", at(41)).energy_mj == 1334

    controller.wait_for_gpu(B, "IDLE", lambda report: not report.HasField("sensors"))
    rig.set_hwmon(C, temp1_input=58_000)
    assert controller.wait_for_gpu(C, "IDLE", at(58)).energy_mj >= 131_250
    rig.wait_for_status(C, temperature_celsius=58, power_watts=131.25, fan_percent=40)


@needs_fake_icd
@pytest.mark.slow
def test_a_call_that_never_returns_is_given_up(rig):
    rig.set_nvml(1, temperature="hang")
    rig.set_nvml(2, **GEFORCE)
    both = machine(NVIDIA=[nvidia("GeForce", 1), nvidia("GeForce", 2)])
    agent = rig.start(machine=both)
    gpus = devices(rig.programs, {**rig.env, **both})
    assert "does not answer" in gpus[A]["sensors_error"] and gpus[B]["fan_percent"] == 48
    agent.wait_for_log(f"{A} .*no sensors: the driver does not answer")
    rig.set_nvml(1, temperature=40)
    rig.controller.wait_for_gpu(A, "IDLE", at(40))
    assert [len(readers(rig, device)) for device in (A, B)] == [2, 1]


@needs_fake_icd
def test_a_hot_gpu_rests_until_it_has_cooled_and_its_turn_has_come(rig, wire):
    controller = rig.controller
    rig.set_hwmon(A, **{**RADEON, "temp1_input": 80_000})
    controller.tell(settings=[{"device": A, "max_temperature": 90}])
    agent = rig.start("--max-temperature", 80, gpus=1)
    controller.lease(2**32, ENDLESS, device=A)
    controller.wait_for_gpu(A, "MINING", lambda report: at(80)(report) and report.rate > 0)
    rig.sicken("DAWDLES")
    rig.set_hwmon(A, temp1_input=81_000)
    hot = controller.wait_for_gpu(A, "HOT", since=0)
    assert "limit of 80 °C" in hot.reason and "70 °C" in hot.reason and hot.rate == 0
    rig.cure("DAWDLES")

    rig.set_hwmon(A, temp1_input=71_000)
    controller.needs.clear()
    controller.lease(2**32, ENDLESS, device=A)
    rested = controller.wait_for_gpu(A, "HOT", at(71))
    rig.set_hwmon(A)
    gone = controller.wait_for_gpu(A, "HOT", lambda report: "no longer be read" in report.reason)
    assert not controller.needs and finished(gone) <= finished(rested) + IN_FLIGHT

    rig.set_hwmon(A, 4, **{**RADEON, "temp1_input": 70_000})
    assert controller.wait_for_gpu(A, "IDLE", at(70)).energy_mj >= gone.energy_mj > 0
    controller.wait_for_need(2)
    controller.lease(110, 110, device=A)
    wait_until(lambda: 110 in dict(controller.found()), "a solution")
    assert len(rig.workers(A)) == 1

    controller.tell(settings=[{"device": A, "max_temperature": 65}])
    assert "limit of 65 °C" in controller.wait_for_gpu(A, "HOT").reason
    controller.tell(start_interval_ms=3_600_000)
    controller.wait_for_gpu(A, "HOT", lambda report: "waits for its turn" in report.reason)
    controller.tell()
    before = controller.wait_for_gpu(A, "IDLE").energy_mj

    os.kill(rig.workers(A)[0], signal.SIGKILL)
    assert controller.wait_for_gpu(A, "FAILED", since=0).energy_mj >= before
    rig.set_hwmon(A)
    agent.wait_for_log("cannot be read, so it mines without its limit of 80 °C")


@needs_fake_icd
def test_the_default_limit_follows_the_drivers_threshold(rig):
    rig.set_nvml(4, temperature=40, threshold0=98, threshold1=95, threshold3=93)
    rig.set_nvml(5, temperature=40)
    rig.set_nvml(6, power=70_000, threshold1=95)
    rig.set_hwmon(A, temp1_input=40_000, temp1_crit=94_000, temp2_crit=110_000)
    rig.set_hwmon(B, temp1_input=40_000, temp1_crit=118_000)
    rig.set_hwmon(C, temp1_input=40_000, temp1_crit=0)
    env = {**rig.env, **machine(NVIDIA=[nvidia("GeForce", bus) for bus in (4, 5, 6)],
                                AMD=[amd("Ellesmere", "Radeon", bus) for bus in (1, 2, 3)])}
    assert [each["default_max_temperature"] for each in devices(rig.programs, env).values()] == [
        89, 95, 85, 90, 85, None]
    assert "temperature limit: 89 °C" in rig.programs.run(
        "rookery-agent", "devices", env=env).stdout


@needs_fake_icd
def test_with_no_setting_a_hot_gpu_rests_and_a_setting_replaces_that_limit(rig):
    controller = rig.controller
    rig.set_nvml(1, temperature=90, threshold1=95)
    rig.set_hwmon(B, temp1_input=86_000)
    rig.start(machine=machine(NVIDIA=[nvidia("GeForce", 1)], AMD=[amd("Ellesmere", "Radeon", 2)]))
    assert "limit of 85 °C" in controller.wait_for_gpu(B, "HOT").reason
    controller.wait_for_gpu(A, "IDLE", at(90))
    rig.set_nvml(1, temperature=89)
    controller.wait_for_gpu(A, "IDLE", at(89))
    rig.set_nvml(1, temperature=91, threshold1=95)
    assert "limit of 90 °C" in controller.wait_for_gpu(A, "HOT").reason
    rig.set_nvml(1)
    controller.wait_for_gpu(A, "HOT", lambda report: "no longer be read" in report.reason)
    controller.tell(settings=[{"device": each, "max_temperature": 99} for each in (A, B)])
    controller.wait_for_gpu(A, "IDLE")
    controller.wait_for_gpu(B, "IDLE", at(86))


@needs_fake_icd
def test_sensors_that_have_failed_are_read_as_soon_as_a_worker_starts(rig):
    agent = rig.start(machine=machine(AMD=[amd("Ellesmere", "Radeon", 1)]))
    wait_until(lambda: len(readers(rig, A)) >= 3, "the pauses between readers to grow")
    wait_until(lambda: not Path(f"/proc/{readers(rig, A)[-1]}").exists(), "the last one to end")
    rig.set_hwmon(A, temp1_input=50_000)
    rig.controller.lease(0, 9, device=A)
    rig.controller.wait_for_gpu(A, condition=at(50))
    agent.wait_for_log("trying again in 1 s")
    # The worker fails, and is tried again after 1 s: long before the reader's pause of 4 s ends.
    assert re.findall(r"its (worker|reader of sensors) is", agent.stderr.partition(
        "starting cuckatoo15")[2])[:2] == ["worker", "reader of sensors"]


@needs_fake_icd
def test_a_hot_gpu_that_falls_asleep_mines_again_and_is_read_as_it_wakes(rig):
    controller = rig.controller
    both = machine(AMD=[amd("Ellesmere", "Radeon", 1)])
    rig.set_hwmon(A, temp1_input=81_000)
    rig.start("--max-temperature", 80, machine=both)
    controller.wait_for_gpu(A, "HOT")
    rig.set_sysfs(f"{A}/power/runtime_status", "suspended\n")
    rig.set_hwmon(A, temp1_input="")
    controller.wait_for_gpu(A, "IDLE")
    controller.wait_for_need()
    assert "asleep" in devices(rig.programs, {**rig.env, **both})[A]["sensors_error"]
    rig.set_hwmon(A, temp1_input=82_000)
    controller.wait_for_gpu(A, "HOT", at(82))
    assert len(readers(rig, A)) == 1


@needs_fake_icd
def test_a_real_controller_sees_the_sensors_releases_a_gpu_and_sets_its_limit(rig, farm, pools):
    controller = farm.controller(pools())
    rig.set_nvml(1, **GEFORCE)
    agent = rig.programs.start(
        "rookery-agent", "run", "--controller", controller.address, "--token-file",
        controller.token_file, "--name", "rig", "--max-failures", 1, "--state-dir", rig.folder,
        env={**rig.env, **machine(NVIDIA=[nvidia("GeForce", 1)])})
    wait_until(lambda: controller.device_states() == {"set_aside"}, "the failed build")
    wait_until(lambda: controller.device("rig")["sensors"]["power_watts"] == 215.5, "the readings")
    controller.ctl("gpu", "release", "rig", A)
    wait_until(lambda: controller.log.count(f"{A} is set_aside") > 1, "another try")

    controller.config["devices"] = [{"max_temperature": 60}]
    controller.reload()
    agent.wait_for_log("at 61 °C it passed its limit of 60 °C")
    controller.ctl("gpu", "release", "rig", A)
    wait_until(lambda: controller.device_states() == {"hot"}, "the GPU to rest")


def test_the_sensors_of_real_gpus_agree_with_nvidia_smi(programs):
    if not shutil.which("nvidia-smi"):
        pytest.skip("needs an NVIDIA GPU")

    def by_nvidia_smi():
        run = programs.run(
            shutil.which("nvidia-smi"), "--format=csv,noheader,nounits",
            "--query-gpu=pci.bus_id,temperature.gpu,power.draw,fan.speed,clocks.gr,clocks.mem",
            status=None)
        rows = [line.split(", ") for line in run.stdout.splitlines() if run.returncode == 0]
        return {row[0][4:].lower(): [None if "[" in value else float(value) for value in row[1:]]
                for row in rows}

    if not by_nvidia_smi():
        pytest.skip("needs an NVIDIA GPU")

    def agree():
        """Opening a GPU moves its clocks and power, so each reading lies between two others."""
        before, gpus, after = by_nvidia_smi(), devices(programs), by_nvidia_smi()
        ours = {name: [each[key] for key in FIELDS] for name, each in gpus.items()
                if each["vendor"] == "nvidia"}
        print(before, ours, after, sep="\n")
        return ours and all(
            value == one == other if None in (value, one, other)
            else min(one, other) - slack <= value <= max(one, other) + slack
            for name, values in ours.items()
            for value, one, other, slack in zip(values, before[name], after[name],
                                                (2, 10, 3, 15, 15)))

    wait_until(agree, "the readings to agree", timeout=60)
