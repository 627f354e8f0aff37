"""Describes GPUs to the fake OpenCL driver of tests/icd, as each maker's real driver would."""

import json
import struct

import pytest

from harness import BIN

LIBRARY = BIN.parent / "tests" / "icd" / "libfake_icd.so"
PRELOAD = " ".join(str(LIBRARY.with_name(f"lib{name}.so")) for name in ("sick_gpu", "fake_sysfs"))
GIB = 2**30
AMD, NVIDIA, INTEL = 0x1002, 0x10de, 0x8086

needs_fake_icd = pytest.mark.skipif(
    not LIBRARY.exists(), reason="no fake OpenCL driver: build with -DROOKERY_TESTS=ON")


def _text(value):
    return value.encode(errors="surrogateescape") + b"\0"


def _uints(*values):
    return struct.pack(f"={len(values)}I", *values)


def _ulong(value):
    return struct.pack("=Q", value)


def gpu(vendor, name, gib=8, integrated=False, opencl_c="1.2"):
    """A GPU whose driver gives no PCI address, as Mesa's Clover does."""
    return {
        0x1000: _ulong(4),  # CL_DEVICE_TYPE
        0x1001: _uints(vendor),  # CL_DEVICE_VENDOR_ID
        0x1002: _uints(32),  # CL_DEVICE_MAX_COMPUTE_UNITS
        0x1004: struct.pack("N", 256),  # CL_DEVICE_MAX_WORK_GROUP_SIZE
        0x1010: _ulong(min(gib, 4) * GIB),  # CL_DEVICE_MAX_MEM_ALLOC_SIZE
        0x101f: _ulong(gib * GIB),  # CL_DEVICE_GLOBAL_MEM_SIZE
        0x1023: _ulong(32768),  # CL_DEVICE_LOCAL_MEM_SIZE
        0x1027: _uints(1),  # CL_DEVICE_AVAILABLE
        0x102b: _text(name),  # CL_DEVICE_NAME
        0x102d: _text("1.0"),  # CL_DRIVER_VERSION
        0x1035: _uints(integrated),  # CL_DEVICE_HOST_UNIFIED_MEMORY
        0x103d: _text(f"OpenCL C {opencl_c} "),  # CL_DEVICE_OPENCL_C_VERSION
    }


def amd(chip, board, bus, **options):
    topology = _uints(1) + bytes(17) + bytes([bus, 0, 0])
    return {**gpu(AMD, chip, **options), 0x4037: topology, 0x4038: _text(board)}


def nvidia(name, bus, **options):
    return {**gpu(NVIDIA, name, **options), 0x4008: _uints(bus), 0x4009: _uints(0)}


def with_bus_info(device, bus, domain=0):
    """Adds an address in the form of cl_khr_pci_bus_info."""
    return {**device, 0x410f: _uints(domain, bus, 0, 0)}


def machine(fault=None, **platforms):
    """The environment of a machine with no other driver, and with nothing on its PCI bus but what
    FAKE_SYSFS holds. Each keyword is a platform's vendor."""
    described = [
        {"vendor": vendor,
         "devices": [{query: value.hex() for query, value in each.items()} for each in devices]}
        for vendor, devices in platforms.items()]
    return {"OCL_ICD_VENDORS": LIBRARY, "LD_PRELOAD": PRELOAD,
            "FAKE_ICD": json.dumps({"platforms": described, "fault": fault})}


def sick_gpu(programs, **switches):
    """The environment in which a real device has each sickness of tests/icd/sick_gpu.c while the
    file given for it exists."""
    return {"LD_PRELOAD": LIBRARY.with_name("libsick_gpu.so"),
            "ASAN_OPTIONS": programs.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0",
            **{f"SICK_GPU_{name}": path for name, path in switches.items()}}
