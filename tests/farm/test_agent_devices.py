"""Discovery, on drivers that the tests make up."""

import json
import re

import pytest

from harness.fake_icd import (AMD, GIB, INTEL, amd, gpu, machine, needs_fake_icd, nvidia,
                              with_bus_info)

pytestmark = needs_fake_icd

RADEON = amd("Ellesmere", "Radeon RX 580 Series", 3)
GEFORCE = nvidia("NVIDIA GeForce RTX 4090", 0x81, gib=24)
BUILT_IN = with_bus_info(gpu(INTEL, "Intel(R) UHD Graphics 630", integrated=True), 0)
BOTH_SIZES = r"cuckatoo32 needs \d+\.\d GiB and "
SOLVE = "solve", "--header", "00", "--first", 0, "--count", 1


@pytest.fixture
def listed(programs):
    def run(env, *arguments):
        lines = programs.run("rookery-agent", "devices", "--json", *arguments, env=env).stdout
        return [json.loads(line) for line in lines.splitlines()]

    return run


def test_gpus_have_their_model_address_and_memory(listed):
    gpus = listed(machine(NVIDIA=[GEFORCE], AMD=[amd("gfx1030", "", 9, gib=16), RADEON]))
    assert [(c["device"], c["model"], c["vendor"], c["memory_bytes"]) for c in gpus] == [
        ("0000:03:00.0", "Radeon RX 580 Series", "amd", 8 * GIB),
        ("0000:09:00.0", "gfx1030", "amd", 16 * GIB),
        ("0000:81:00.0", "NVIDIA GeForce RTX 4090", "nvidia", 24 * GIB)]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("again", [gpu(AMD, "POLARIS10"), with_bus_info(gpu(AMD, "polaris10"), 3)])
def test_a_gpu_on_two_platforms_is_listed_once_by_its_makers(listed, again, order):
    platforms = [("Mesa", [again]), ("AMD", [RADEON])][::order]
    assert [(c["device"], c["model"]) for c in listed(machine(**dict(platforms)))] == [
        ("0000:03:00.0", "Radeon RX 580 Series")]


def test_twins_without_addresses_are_two_gpus(listed):
    twins = machine(Mesa=[gpu(AMD, "POLARIS10")] * 2)
    assert [each["device"] for each in listed(twins)] == ["gpu0", "gpu1"]


@pytest.mark.parametrize("selection, buses", [
    ("gpu", ["03", "81"]), ("all", ["00", "03", "81"]), ("81:00.0", ["81"]),
    ("3:0", ["03"]), ("03:00,129:0", ["03", "81"]), ("0000:81:00", ["81"]),
    ("00000000:81:00.0, 0000:00:00.0", ["00", "81"])])
def test_an_integrated_gpu_is_used_only_when_asked_for(listed, selection, buses):
    env = machine(Intel=[BUILT_IN], AMD=[RADEON], NVIDIA=[GEFORCE])
    gpus = listed(env, "--devices", selection)
    assert [each["device"].split(":")[1] for each in gpus] == buses


@pytest.mark.parametrize("typed, advice", [
    ("10:0", "write 0000:10:00.0 if that is hex, or 0000:0a:00.0 if it is decimal"),
    *((each, "must be gpu, cpu, all, or PCI") for each in ("0", "4:0:0", "4:", "256:0", "4:0.8"))])
def test_an_address_that_is_ambiguous_or_none_is_refused(programs, typed, advice):
    assert advice in programs.run("rookery-agent", "devices", "--devices", typed, status=2).stderr


def test_a_drivers_text_stays_text(listed):
    [only] = listed(machine(NVIDIA=[nvidia('  "odd"\x1b[2J\udcff  ', 1)]))
    assert only["model"] == r'"odd"\x1b[2J\xff'


def test_too_little_memory_is_told_with_both_sizes(programs, listed):
    env = machine(AMD=[amd("Baffin", "Radeon RX 560", 3, gib=1)])
    [only] = listed(env)
    assert "cuckatoo19" in only["can_run"] and "cuckatoo32" not in only["can_run"]
    for command, status in (("devices",), 0), (("bench", "--algorithm", "C32"), 1), (
            (*SOLVE, "--algorithm", "C32"), 1):
        run = programs.run("rookery-agent", *command, env=env, status=status)
        assert re.search(BOTH_SIZES + "the GPU has 1.0 GiB", run.stdout + run.stderr)


def test_the_memory_cap_counts_as_the_size(programs):
    run = programs.run("rookery-agent", "devices", env={
        **machine(NVIDIA=[GEFORCE]), "ROOKERY_MEMORY_GIB": 0.5})
    assert re.search(BOTH_SIZES + "--memory-gib allows 512.0 MiB", run.stdout)


@pytest.mark.parametrize("env, arguments, advice", [
    (machine(), [], "No OpenCL driver is installed"),
    (machine(AMD=[]), [], "drivers that are installed list no device"),
    (machine(Intel=[BUILT_IN]), [], "an integrated GPU, .*: pass --devices 0000:00:00.0"),
    (machine(AMD=[RADEON]), ["--devices", "04:00.0"], "no device 0000:04:00.0.*Radeon RX 580"),
    (machine(fault="crash"), [], "driver crashed .* signal 6"),
    (machine(fault="hang"), ["--discovery-seconds", 0.5], "did not list its GPUs within 0.5 s")])
def test_with_no_device_it_says_what_is_missing(programs, env, arguments, advice):
    run = programs.run("rookery-agent", "devices", *arguments, env=env, status=1)
    assert re.search(advice, run.stderr) and not run.stdout


@pytest.mark.parametrize("command", [("bench",), SOLVE])
def test_a_failed_build_shows_its_log(programs, command):
    run = programs.run("rookery-agent", *command, "--algorithm", "cuckatoo15",
                       env=machine(AMD=[RADEON]), status=1)
    assert "error: the fake driver builds nothing" in run.stderr and "at all" in run.stderr
    assert "0000:03:00.0 (Radeon RX 580 Series)" in run.stderr
