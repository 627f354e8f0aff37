"""What rigs, owners and pools are called, and what pools say, is text in every output."""

import csv
import io
import json
import re

from harness import wait_until
from harness.hash_pools import BitcoinPool
from harness.mock_agent import read_token

NAME = "=1+1,\"'<script>\\ %s%n"
OWNER, POOL = f"@{NAME}", f"-{NAME}"
CONTROLS = "\nFORGED 1\r\x1b[2J\x1b]0;title\x07\x9b"
SHOWN = r"\x0aFORGED 1\x0d\x1b[2J\x1b]0;title\x07\xc2\x9b"
SAMPLE = re.compile(r'rookery_\w+(?:\{((?:\w+="(?:[^"\\]|\\["\\])*",?)*)\})? [-+.\de]+')


class RudePool(BitcoinPool):
    admits = True

    def on_mining_authorize(self, miner, user, password):
        if self.admits:
            return super().on_mining_authorize(miner, user, password)
        return False, [24, NAME + CONTROLS, None]

    def on_mining_submit(self, miner, *_):
        return False, [20, NAME + CONTROLS, None]


def assert_inert(text):
    assert text.replace("\n", "").isprintable() and "\nFORGED" not in text


def test_hostile_text_stays_text_in_csv_metrics_logs_and_the_terminal(
        farm, pools, mock_agents, tmp_path):
    closed = pools(RudePool)
    closed.admits = False
    controller = farm.controller(pools(RudePool).config(POOL), closed.config("closed"),
                                 owners=[{"name": OWNER, "pools": "farm"}])
    (tmp_path / "token").write_text(controller.ctl("token", "create", "--owner", OWNER))
    rig = mock_agents(controller, NAME, algorithm="tribus", joined=False)
    _, rig.ticket = read_token(tmp_path / "token")

    # A name with control characters gets in by no way.
    rig.hello(name=NAME + CONTROLS)
    controller.wait_for_count("faults", "rig_malformed", 1)
    rig.join()
    assert_inert(controller.refusal("token", "create", "--owner", OWNER + CONTROLS, status=2))
    assert_inert(controller.refusal("rig", "rename", NAME, NAME + CONTROLS, status=None))
    assert list(controller.connected_rigs()) == [NAME]

    rig.rate = 0.01
    rig.next_lease()
    rig.claim(controller, 1)
    lease = wait_until(lambda: (given := rig.next_lease()).target[:4] == b"\xff" * 4 and given,
                       "a lease in which every nonce is a share")
    rig.report(rig.solution(lease, lease.first, []))
    wait_until(lambda: controller.rigs_with("rejected"), "the pool's verdict")
    wait_until(lambda: NAME + SHOWN in controller.pool("closed")["reason"], "the pool's refusal")

    for command, expected in ((["status"], [NAME + SHOWN, POOL]), (["rig", "list"], [NAME, OWNER])):
        assert_inert(printed := controller.ctl(*command))
        assert all(text in printed for text in expected), printed
    assert controller.connected_rigs()[NAME]["owner"] == OWNER

    labels = set()
    for line in controller.get("/metrics")[1].decode().rstrip("\n").split("\n"):
        if not line.startswith("#"):
            labels |= {(name, json.loads(value)) for name, value in re.findall(
                r'(\w+)=("(?:[^"\\]|\\.)*")', SAMPLE.fullmatch(line)[1] or "")}
    assert {each for each in labels if each[0] in ("rig", "pool")} == {
        ("rig", NAME), ("pool", POOL), ("pool", "closed")}

    controller.stop()
    assert_inert(controller.log)
    assert all(re.match(r"20\d\d-\S+Z (error|warning|info|debug) ", line)
               for line in controller.log.splitlines())
    assert f"rig {NAME} joined" in controller.log
    assert any("rejected" in line and NAME + SHOWN in line for line in controller.log.splitlines())

    def cells(*command):
        assert_inert(printed := controller.ctl(*command, "--format", "csv"))
        row, = csv.DictReader(io.StringIO(printed))
        assert not any(cell.lstrip().startswith(("=", "+", "-", "@")) for cell in row.values())
        return row

    share = cells("shares")
    assert NAME + SHOWN in share["reason"]
    for by, name in (("rig", NAME), ("owner", OWNER), ("pool", POOL)):
        assert share[by] == cells("report", "--by", by)[by] == f"'{name}"
        assert_inert(table := controller.ctl("report", "--by", by))
        assert table.splitlines()[1].startswith(name)
    assert_inert(controller.ctl("shares"))
