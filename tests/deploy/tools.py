"""Runs the tools of deployment, and keeps what is slow to make between runs."""

import hashlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import BIN, ROOT

DEPLOY = ROOT / "deploy"
BUILD = BIN.parent
CACHE = Path(os.environ.get("ROOKERY_TEST_CACHE") or ROOT / "build-test" / "cache") / "deploy"
TOOLCHAIN = CACHE / "toolchain"

# Seconds. Only a failing test waits this long, so it can suit an emulated guest on a busy machine.
LONG = 3600

# Of all the kernels, this one is the quickest to build on PoCL.
PRACTICE = {"name": "main", "url": "practice://", "algorithm": "blake3-decred",
            "practice_difficulty": 200_000}


def run(*command, status=0, env=None, stdin="", **options):
    """Runs a command, which must end with that `status` (None: any)."""
    __tracebackhide__ = True
    done = subprocess.run(
        [str(part) for part in command], input=stdin, capture_output=True, text=True, timeout=LONG,
        env={**os.environ, **{name: str(value) for name, value in (env or {}).items()}}, **options)
    assert status in (None, done.returncode), (
        f"{command} ended with {done.returncode}:\n{done.stdout[-6000:]}\n{done.stderr[-6000:]}")
    return done


def need(*programs, root=False):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"needs {program}")
    if root and os.geteuid() != 0:
        pytest.skip("needs root")


def cached(name, recipe, make):
    """The folder that make(folder) fills. It is made again only when `recipe` changes."""
    folder = CACHE / f"{name}-{hashlib.sha256(repr(recipe).encode()).hexdigest()[:12]}"
    if not (folder / "complete").exists():
        for old in CACHE.glob(f"{name}-" + "?" * 12):
            shutil.rmtree(old)
        folder.mkdir(parents=True)
        make(folder)
        (folder / "complete").touch()
    return folder


def conda(*packages):
    """The folder of those conda-forge packages' programs."""
    need("micromamba")
    return cached(packages[0], packages, lambda folder: run(
        "micromamba", "create", "--yes", "--prefix", folder / "env", "--override-channels",
        "--channel", "conda-forge", *packages)) / "env" / "bin"


def kubernetes_folder(parent):
    """A copy of the manifests, with secrets of its own."""
    folder = shutil.copytree(DEPLOY / "kubernetes", parent / "kubernetes",
                             ignore=shutil.ignore_patterns("secrets"))
    run(folder / "make-secrets", env={"PATH": f"{BIN}:{os.environ['PATH']}"})
    return folder
