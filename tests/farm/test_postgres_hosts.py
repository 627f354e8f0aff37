"""Which of a URL's hosts is reached, and whether its certificate is checked."""

import socket
from contextlib import closing

import pytest
from cryptography import x509

from harness import Ports, wait_until
from harness.certificates import Authority
from harness.postgres import PASSWORD_IN_URL, QUICK, Server, find_programs

PRACTICE = {"url": "practice://", "algorithm": "cuckatoo15"}
CAUGHT_UP = "PostgreSQL has caught up"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """It has a certificate for db.example, from the private authority in `ca_file`."""
    programs = find_programs()
    if not programs:
        pytest.skip("no PostgreSQL server that runs is on the PATH or in /usr/lib/postgresql")
    authority = Authority(tmp_path_factory.mktemp("postgres") / "authority")
    authority.server(x509.DNSName("db.example"))
    settings = (*QUICK, "ssl=on", "ssl_cert_file=../server.pem", "ssl_key_file=../server.pem")
    with closing(Ports()) as ports, closing(Server(programs, ports.take(), settings)) as started:
        started.give_file("server.pem", authority.file.with_name("server.pem").read_bytes())
        started.create()
        started.ca_file = authority.file
        yield started


def test_a_first_host_that_hangs_is_passed_over(farm, server):
    with socket.create_server(("127.0.0.1", 0)) as hung:
        controller = farm.controller(PRACTICE, postgres_url=(
            f"postgresql://rookery:{PASSWORD_IN_URL}@127.0.0.1:{hung.getsockname()[1]},"
            f"127.0.0.1:{server.port}/{server.database().name}?connect_timeout=2"))
        controller.wait_for_log(CAUGHT_UP)


@pytest.mark.parametrize("host, more, refusal", [
    ("db.example", "", "certificate verify failed"),
    ("other.example", "&sslrootcert={}", "does not match host name"),
    ("db.example", "&sslrootcert={}", None),
    ("db.example", "&sslmode=require", None),
    ("localhost", "", None)])
def test_a_remote_hosts_certificate_is_checked_unless_the_url_says_otherwise(
        farm, server, host, more, refusal):
    # With hostaddr the name is not looked up, so the connection stays on loopback.
    controller = farm.controller(PRACTICE, postgres_url=(
        f"postgresql://rookery:{PASSWORD_IN_URL}@{host}:{server.port}/{server.database().name}"
        f"?hostaddr=127.0.0.1{more.format(server.ca_file)}"))
    wait_until(lambda: CAUGHT_UP in controller.log or controller.status()["postgres"]["alarm"],
               "the first round")
    alarm = controller.status()["postgres"]["alarm"]
    assert refusal in (alarm or "") if refusal else alarm is None
