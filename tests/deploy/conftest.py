"""Fixtures for the tests of deployment."""

import pytest

from harness import BIN
from tools import BUILD, TOOLCHAIN, need, run


@pytest.fixture(scope="session")
def debs(tmp_path_factory):
    """The folder of the packages that cpack makes of the build under test."""
    need("cpack", "dpkg-shlibdeps", "file")
    folder = tmp_path_factory.mktemp("debs")
    run("cpack", "-G", "DEB", "-B", folder, cwd=BUILD)
    return folder


@pytest.fixture(scope="session")
def archives(tmp_path_factory):
    """The agent's tarball, and the package for Hive OS."""
    need("micromamba")
    folder = tmp_path_factory.mktemp("archives")
    run("cpack", "-G", "External", "-B", folder, cwd=BUILD, env={"ROOKERY_TOOLCHAIN": TOOLCHAIN})
    version = run(BIN / "rookery-agent", "--version").stdout.split()[1]
    return (folder / f"rookery-agent-{version}-linux-x86_64.tar.gz",
            folder / f"rookery-{version}.tar.gz")
