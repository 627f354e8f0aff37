"""An upgrade without the operator's settings fails, and never mines on the practice pool."""

import os

import pytest
import yaml

from harness import BIN
from tools import DEPLOY, kubernetes_folder, run

PATH = {"PATH": f"{BIN}:{os.environ['PATH']}"}


@pytest.fixture
def prepare(tmp_path):
    """prepare(folder) runs a pod's init container with those secrets, on one lasting volume."""
    *_, stateful_set = yaml.safe_load_all((DEPLOY / "kubernetes/controllers.yaml").read_text())
    *shell, script = stateful_set["spec"]["template"]["spec"]["initContainers"][0]["command"]
    for mount, name in ("/var/lib/rookery", "state"), ("/etc/rookery", "config"):
        (tmp_path / name).mkdir()
        script = script.replace(mount, str(tmp_path / name))

    def start_pod(folder, **options):
        config = folder / "secrets/controller.json"
        config.write_text(config.read_text().replace("/run/secrets/rookery", str(config.parent)))
        return run(*shell, script.replace("/run/secrets/rookery", str(config.parent)),
                   env={**PATH, "CONTROLLERS": "2", "POD": "controller-1"}, **options)

    return start_pod


def test_secrets_made_afresh_stop_a_kubernetes_rollout(prepare, tmp_path):
    own = kubernetes_folder(tmp_path / "old")
    prepare(own)
    identity = tmp_path / "state/identity"
    identity.write_text(identity.read_text().strip() + " 3\n")  # as after rotations of the token
    assert "secrets from your last release, apply again, and delete this pod" in prepare(
        kubernetes_folder(tmp_path / "new"), status=2).stderr
    prepare(own)


def test_a_farms_key_gets_no_example_configuration(tmp_path):
    folder = kubernetes_folder(tmp_path)
    (folder / "secrets/controller.json").unlink()
    assert "copy that too" in run(folder / "make-secrets", env=PATH, status=1).stderr
    assert not (folder / "secrets/controller.json").exists()


def test_compose_brings_no_configuration_of_its_own():
    services = yaml.safe_load((DEPLOY / "compose/compose.yaml").read_text())["services"]
    config, = (each for each in services["controller"]["volumes"] if "/etc/rookery" in str(each))
    assert config["bind"] == {"create_host_path": False}
    assert f"/deploy/compose/{config['source'].removeprefix('./')}/" in (
        DEPLOY.parent / ".gitignore").read_text().split()
