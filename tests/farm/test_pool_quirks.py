"""Pools and their entries as they really come, and what the status then says."""

import base64
import json
import socketserver
import struct
import threading
import time

import pytest

from harness import wait_until
from harness.certificates import Authority
from harness.grin_pools import GrinNode, OwnIdsPool, Refusal
from harness.hash_pools import BitcoinPool, Dcrd
from harness.invariants import assert_sound
from harness.tari_pools import ManyAlgorithmsPool, TariPool

PASSWORD, PROXY_PASSWORD = 'hunter2"secret', "hunter3-for-the-proxy"
TOKEN, HOOK_KEY, DATABASE_PASSWORD = "hunter4-" * 3, "hunter5-of-the-hook", "hunter6-in-sql"


@pytest.fixture
def server(free_port):
    """server(talk) gives a port at which talk(socket) serves each connection."""
    started = []

    def start(talk):
        class Server(socketserver.ThreadingTCPServer):
            allow_reuse_address = daemon_threads = True

        started.append(Server(("127.0.0.1", free_port()), lambda client, *_: talk(client)))
        threading.Thread(target=started[-1].serve_forever, args=[0.05], daemon=True).start()
        return started[-1].server_address[1]

    yield start
    for each in started:
        each.shutdown()
        each.server_close()


def wait_for_reason(controller, *parts, name="main"):
    __tracebackhide__ = True
    wait_until(lambda: all(part in controller.pool(name)["reason"] for part in parts),
               f"a reason with {parts}")


def test_a_pool_that_puts_its_own_id_on_every_reply_has_its_shares_booked(farm, pools):
    pool = pools(OwnIdsPool)
    controller = farm.controller(pool)
    farm.agent(controller)
    controller.wait_for_count("shares", "accepted", 3)
    assert controller.status()["faults"]["pool_malformed"] == 0
    assert_sound(farm, pool)


def test_cr29_alone_gets_work_from_a_pool_of_many_algorithms(farm, pools):
    pool = pools(ManyAlgorithmsPool)
    controller = farm.controller(pool.config(algorithm="CR29", protocol=None))
    wait_until(controller.is_ready, "a job")
    assert controller.pool()["protocol"] == "tari"


def test_a_routine_reset_does_not_leave_the_pool_recovering(farm, pools):
    main = pools()
    controller = farm.controller(main, failback_seconds=2)
    for resets in 1, 2:
        wait_until(lambda: controller.log.count("has work") == resets, "a job")
        assert not controller.pool()["recovering"]
        since = time.monotonic()
        wait_until(lambda: time.monotonic() - since > 2, "the connection to come of age")
        main.reset()


@pytest.mark.parametrize("kind, has_tls, wrong, right", [
    (TariPool, True, "stratum+tcp", "stratum+tls"), (Dcrd, True, "http", "https"),
    (TariPool, False, "stratum+tls", "stratum+tcp"), (Dcrd, False, "https", "http")])
def test_the_wrong_scheme_gets_the_other_suggested(
        farm, pools, server, tmp_path, kind, has_tls, wrong, right):
    pool = pools(kind, tls=Authority(tmp_path / "authority").server())
    port = pool.port if has_tls else server(lambda client: client.recv(4096))
    controller = farm.controller(pool.config(url=f"{wrong}://127.0.0.1:{port}"))
    wait_for_reason(controller, f"try {right}://")


def test_a_hang_up_at_the_login_shows_the_pools_last_words(farm, pools, server):
    port = server(lambda client: client.recv(4096) and client.sendall(b"Invalid wallet \xff"))
    controller = farm.controller(pools().config(url=f"127.0.0.1:{port}"))
    wait_for_reason(controller, "at the login", r"Invalid wallet \xff")


def test_no_secret_that_a_server_quotes_is_shown_or_stored(farm, pools, server, mock_agents):
    secrets = f"{PASSWORD} {PROXY_PASSWORD} {TOKEN} /{HOOK_KEY} {DATABASE_PASSWORD}"
    posts = []

    class Telltale(BitcoinPool):
        def on_mining_submit(self, miner, *_):
            self.call(miner, "client.show_message", f"notice {secrets}")
            return False, [20, f"share {secrets}", None]

    class Refuser(GrinNode):
        def on_login(self, miner, params):
            raise Refusal(-32500, f"login {json.dumps(params)}")

    def read_request(client):
        with client.makefile("rb") as stream:
            head = dict(line.decode().strip().partition(": ")[::2]
                        for line in iter(stream.readline, b"\r\n"))
            return head, stream.read(int(head["Content-Length"]))

    def node(client):
        login = read_request(client)[0]["Authorization"]
        client.sendall(f"HTTP/1.0 500 Oops\r\n\r\nheaders {login}".encode())

    def webhook(client):
        posts.append(read_request(client)[1].decode())
        client.sendall(b"HTTP/1.0 200 OK\r\n\r\n")

    def database(client):
        client.recv(4096)
        fields = f"SFATAL\0C28P01\0Mdatabase {DATABASE_PASSWORD}\0\0".encode()
        client.sendall(b"E" + struct.pack(">I", len(fields) + 4) + fields)

    controller = farm.controller(
        pools(Telltale).config(password=PASSWORD), pools(Refuser).config("b", password=PASSWORD),
        {"name": "node", "url": f"http://127.0.0.1:{server(node)}", "coin": "decred",
         "user": "rpc", "password": PASSWORD},
        pools().config("c", proxy=f"socks5://me:{PROXY_PASSWORD}@127.0.0.1:{server(id)}"),
        http_token=TOKEN, alert_delay_seconds=0.1,
        webhook_url=f"http://127.0.0.1:{server(webhook)}/{HOOK_KEY}",
        postgres_url=f"postgresql://me:{DATABASE_PASSWORD}@127.0.0.1:{server(database)}/farm"
                     "?sslmode=disable&gssencmode=disable")
    rig = mock_agents(controller, algorithm="tribus")
    rig.rate = 0.01
    rig.next_lease()
    rig.claim(controller, 1)
    lease = wait_until(lambda: (given := rig.next_lease()).target[:4] == b"\xff" * 4 and given,
                       "a lease in which every nonce is a share")
    rig.report(rig.solution(lease, lease.first, []))
    controller.wait_for_count("shares", "rejected", 1)
    for words in "notice ", "login {", "headers Basic ", "FATAL: +database ":
        controller.wait_for_log(words)
    wait_until(lambda: any("login {" in post for post in posts), "the alert")
    shown = [json.dumps(controller.status()), controller.get("/metrics")[1].decode(),
             controller.ctl("status")]
    controller.stop()
    assert controller.shares()[0]["reason"] == "share *** *** *** *** ***"
    stored = [file.read_text("latin-1") for file in controller.state_dir.iterdir()
              if file.is_file()]
    basic = base64.b64encode(f"rpc:{PASSWORD}".encode()).decode()
    for text in *shown, *stored, *posts, controller.log:
        assert "hunter" not in text and basic[:12] not in text


@pytest.mark.parametrize("url, content", [
    ("stratum+tcp://127.0.0.1:{}#xnsub", "pass word\n \n"),
    ("stratum+tcp://127.0.0.1:{}/#XNSUB", "\r\npass word\r\n\t\r\n\u00a0")])
def test_an_entry_as_people_paste_it_logs_in(farm, pools, tmp_path, url, content):
    pool = pools(BitcoinPool)
    (tmp_path / "password").write_bytes(content.encode())
    controller = farm.controller(pool.config(
        url=url.format(pool.port), coin="D", algorithm=None, password=None,
        password_file=str(tmp_path / "password")))
    wait_until(controller.is_ready, "a job")
    assert pool.logins[0]["password"] == "pass word"


def test_spaces_around_a_token_or_a_url_in_its_file_are_dropped(programs, tmp_path):
    (tmp_path / "token").write_text(f" {TOKEN} \r\n")
    (tmp_path / "hook").write_text("https://hook.example/key\t\n")
    (tmp_path / "farm.json").write_text(json.dumps({
        "state_dir": "s", "http_token_file": "token", "webhook_url_file": "hook",
        "pools": [{"url": "practice://", "coin": "grin"}]}))
    programs.run("rookery-controller", "--config", tmp_path / "farm.json", "--check", status=0)


@pytest.fixture
def check(programs, tmp_path):
    def run(status, **keys):
        pool = {"url": "pool.example:1", "coin": "grin", **keys}
        (tmp_path / "farm.json").write_text(json.dumps({"state_dir": "s", "pools": [pool]}))
        return programs.run("rookery-controller", "--config", tmp_path / "farm.json", "--check",
                            status=status).stderr

    return run


@pytest.mark.parametrize("placeholder", [
    "%WORKER_NAME%", "%WAL%", "$WORKER_NAME", "${HOSTNAME}", "${rig}", "$(hostname -s)",
    "`hostname`", "{worker}", "{{ inventory_hostname }}", "<worker name>", "#WorkerName#"])
def test_another_tools_placeholder_is_refused_with_a_pointer_to_ours(check, placeholder):
    complaint = check(2, user=f"WALLET.{placeholder}")
    assert f'"pools[0].user" holds {placeholder},' in complaint and "write {rig}" in complaint


@pytest.mark.parametrize("user", [
    "WALLET.{Rig}+1000", "ADDRESS%10%ADDRESS2", "me%40example%2Ecom", "3PXj.RIG$0-AeN5", "$alice",
    "XTM:WALLET.farm#ref-code"])
def test_a_login_with_a_pools_own_marks_passes(check, user):
    check(0, user=user, password="a%bc%d${e}")


def test_what_has_no_one_reading_is_still_refused(check, tmp_path):
    assert "holds %WAL%" in check(2, user="{rig}.%WAL%")
    assert '{rig} in "user"' in check(2, password="%WORKER_NAME%:me@example.com")
    assert "option after a #" in check(2, url="pool.example:1#notls")
    for content in "one\n\ntwo\n", " \n":
        (tmp_path / "password").write_text(content)
        assert "one line" in check(2, password_file="password")
