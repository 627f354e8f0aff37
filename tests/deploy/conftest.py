"""Fixtures for the tests of deployment."""

import pytest

from tools import BUILD, need, run


@pytest.fixture(scope="session")
def debs(tmp_path_factory):
    """The folder of the packages that cpack makes of the build under test."""
    need("cpack", "dpkg-shlibdeps", "file")
    folder = tmp_path_factory.mktemp("debs")
    run("cpack", "-G", "DEB", "-B", folder, cwd=BUILD)
    return folder
