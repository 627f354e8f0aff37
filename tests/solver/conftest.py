import json

import pytest


@pytest.fixture
def gpu(programs):
    """The memory of the first GPU, in GiB."""
    run = programs.run("rookery-agent", "devices", "--json", status=None)
    if "OpenCL lists no" in run.stderr:
        pytest.skip("needs a GPU")
    return int(json.loads(run.stdout.splitlines()[0])["memory_bytes"]) / 2**30
