"""A real agent whose GPUs, sensors and hook are the test's, with a mock controller."""

import json
import re
import shutil
from pathlib import Path

from harness import wait_until
from harness.fake_icd import AMD, LIBRARY, NVIDIA, PRELOAD, sick_gpu
from harness.mock_controller import MockController

A, B, C, D = GPUS = [f"0000:{bus:02x}:00.0" for bus in range(1, 5)]
SICKNESSES = ("MISCALCULATES", "HANGS", "DAWDLES", "BUILDS", "IMMORTAL", "LINGERS", "CROWDED",
              "SPINS")

# It notes its arguments, and then runs for as long as the file `hold` is there.
HOOK = """#!/bin/sh
printf '%s|' "$@" "$ROOKERY_HOOK_ALGORITHM" "$ROOKERY_HOOK_RIG" "$ROOKERY_HOOK_VENDOR" \\
    "$ROOKERY_HOOK_MODEL" >>"$0.$2"
echo "$ROOKERY_HOOK_REASON" >>"$0.$2"
while [ -e "$(dirname "$0")/hold" ]; do sleep 0.1; done
"""


def replace(path, text):
    draft = path.with_name("draft")
    draft.write_text(text)
    draft.rename(path)


class Rig:
    def __init__(self, programs, wire, port, folder):
        self.programs, self.folder = programs, folder
        self.controller = MockController(wire, port, folder / "join-token")
        self.agent = None
        self.hook = folder / "the hook; true"
        self.hook.write_text(HOOK)
        self.hook.chmod(0o755)
        (folder / "nvml").mkdir()
        self.env = sick_gpu(programs, **{name: folder / name for name in SICKNESSES})
        self.env.update(
            LD_PRELOAD=PRELOAD, NVIDIA_VISIBLE_DEVICES=None, CUDA_VISIBLE_DEVICES=None,
            LD_LIBRARY_PATH=LIBRARY.parent / "nvml",
            FAKE_NVML=folder / "nvml", FAKE_SYSFS=folder / "sysfs")
        self.controller.start()

    def close(self):
        self.controller.close()

    def start(self, *options, gpus=None, machine=None):
        """PoCL poses as so many `gpus`; or they are a `machine` of the fake driver."""
        seen = len(self.controller.heartbeats)
        self.agent = self.programs.start(
            "rookery-agent", "run", "--name", "$(rig)", "--log-level", "debug", "--controller",
            self.controller.address, "--token-file", self.controller.token_file, "--state-dir",
            self.folder / "state", "--status-file", self.folder / "status", *options,
            env={**self.env, **(machine or {"SICK_GPU_POSES": gpus})})
        self.agent.wait_for_log("joined")
        wait_until(lambda: len(self.controller.heartbeats) > seen, "a heartbeat")
        return self.agent

    def sicken(self, sickness, device=""):
        replace(self.folder / sickness, device)

    def cure(self, sickness):
        (self.folder / sickness).unlink()

    def workers(self, device):
        """The ids of all the workers that the device has had."""
        return [int(pid) for pid in
                re.findall(rf"{device}: its worker is process (\d+)", self.agent.stderr)]

    def worker_options(self, device):
        words = Path(f"/proc/{self.workers(device)[-1]}/cmdline").read_text().split("\0")
        return dict(zip(words[2::2], words[3::2]))

    def hook_calls(self, device):
        """[event, device, algorithm, rig, vendor, model, reason] for each run."""
        notes = Path(f"{self.hook}.{device}")
        lines = notes.read_text().split("\n")[:-1] if notes.exists() else []
        return [line.split("|") for line in lines]

    def wait_for_status(self, device, **wanted):
        __tracebackhide__ = True

        def shown():
            path = self.folder / "status"
            return path.exists() and any(
                {"id": device, **wanted}.items() <= each.items()
                for each in json.loads(path.read_text())["devices"])

        wait_until(shown, f"{wanted} in the status file")

    def set_nvml(self, bus, **values):
        """See tests/icd/fake_nvml.c. With no values the GPU is lost."""
        path = self.folder / "nvml" / f"00000000:{bus:02X}:00.0"
        if values:
            replace(path, json.dumps(values))
        else:
            path.unlink()

    def set_hwmon(self, device, number=0, **files):
        """With no files the GPU's folder vanishes."""
        folder = self.folder / "sysfs" / device / "hwmon" / f"hwmon{number}"
        folder.mkdir(parents=True, exist_ok=True)
        for name, value in files.items():
            replace(folder / name, f"{value}\n")
        if not files:
            shutil.rmtree(folder.parent)

    def set_sysfs(self, path, text):
        """See tests/icd/fake_sysfs.c. Returns the file."""
        file = self.folder / "sysfs" / path
        file.parent.mkdir(parents=True, exist_ok=True)
        replace(file, text)
        return file

    def plug(self, device, vendor=AMD, chip=0x73bf, driver="its own", kind=0x030000):
        """Puts a device on the PCI bus, or gives it another kernel driver, or none. Returns the
        device file through which it is used."""
        for name, value in ("device", chip), ("class", kind), ("vendor", vendor):
            folder = self.set_sysfs(f"{device}/{name}", f"{value:#06x}\n").parent
        (folder / "driver").unlink(missing_ok=True)
        if not driver:
            return None
        if driver == "its own":
            driver = {AMD: "amdgpu", NVIDIA: "nvidia"}.get(vendor, "i915")
        node = f"renderD{int(device[:7].replace(':', ''), 16) + 127}"
        self.set_sysfs(f"{device}/drm/{node}/dev", "")
        self.set_sysfs("dev/kfd", "")
        file = self.set_sysfs(f"dev/{node}", "")
        if vendor == NVIDIA:
            minor = int(device[5:7], 16)
            self.set_sysfs(f"{device}/information", f"IRQ: \t 16\nDevice Minor: \t {minor}\n")
            self.set_sysfs("dev/nvidiactl", "")
            file = self.set_sysfs(f"dev/nvidia{minor}", "")
        (folder / "driver").symlink_to(f"../../../bus/pci/drivers/{driver}")
        return file
