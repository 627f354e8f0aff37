"""After a run with many faults, the reports, the pools' records and the audit tell one story."""

import json
import re
import sqlite3
import time
from collections import Counter
from contextlib import closing

from harness import wait_until
from harness.hash_pools import BitcoinPool

VERDICTS = {"accepted": "accepted", "stale": "stale", "low difficulty": "rejected"}


class MoodyPool(BitcoinPool):
    mood = None  # "strict", "forgetful" or "mute"

    def judge_header(self, job, header, hashes):
        return super().judge_header(None if self.mood == "forgetful" else job, header,
                                    2**200 if self.mood == "strict" else hashes)

    def receive(self, miner, request):
        if self.mood == "mute" and request["method"] == "mining.submit":
            self.on_mining_submit(miner, *request["params"])
        else:
            super().receive(miner, request)


class Scene:
    """Keeps the pools' side of the story: whose share got which verdict, and which got none."""

    def __init__(self, controller):
        self.controller = controller
        self.answered, self.unanswered = Counter(), Counter()
        self.work = 0

    def lease(self, rig, pool):
        """The pool's, in which every nonce is a share, since the GPU says that it is so slow."""
        rig.rate = 0.01
        self.work += 100
        rig.next_lease()
        rig.claim(self.controller, self.work)
        return wait_until(lambda: (lease := rig.next_lease()).target[:4] == b"\xff" * 4
                          and pool.parent() in rig.headers[lease.id].content and lease, "a lease")

    def mine(self, rig, pool, name, count, mood=None):
        lease = self.lease(rig, pool)
        pool.mood = mood
        seen = len(pool.shares)
        solutions = [rig.solution(lease, lease.first + n, []) for n in range(count)]
        for solution in solutions:
            rig.report(solution)
        wait_until(lambda: len(pool.shares) == seen + count, "the pool to get them")
        record = self.unanswered if mood == "mute" else self.answered
        record.update((rig.name, name, VERDICTS[share.verdict]) for share in pool.shares[seen:])
        pending = count if mood == "mute" else 0
        wait_until(lambda: [row["pending"] for row in self.rows("report", "farm")] == [pending],
                   "the verdicts to be booked")
        return lease, solutions[-1]

    def rows(self, command, by):
        return json.loads(self.controller.ctl(command, "--by", by, "--format", "json"))


def test_reports_differ_from_the_pools_only_by_unanswered_rows(farm, pools, mock_agents):
    main, spare = pools(MoodyPool), pools(MoodyPool)
    spare.new_block()  # which tells its leases apart
    began = time.time()
    controller = farm.controller(main, spare.config("spare"))
    scene = Scene(controller)
    ann, bob = (mock_agents(controller, name, algorithm="tribus") for name in ("ann", "bob"))

    scene.mine(bob, main, "main", 2)
    _, solution = scene.mine(ann, main, "main", 1, "mute")
    controller.kill()
    controller.start()
    for rig in (ann, bob):
        rig.connect(controller)
        rig.join()
    ann.report(solution)  # a resend
    lease, solution = scene.mine(ann, main, "main", 3)
    ann.report(ann.solution(lease, solution["nonce"], []))  # a duplicate
    ann.report(ann.solution(lease, lease.last + 1, []))  # invalid
    scene.mine(bob, main, "main", 2, "strict")
    scene.mine(ann, main, "main", 1, "forgetful")
    scene.mine(bob, main, "main", 2, "mute")
    main.kill()
    scene.mine(bob, spare, "spare", 2)
    scene.mine(ann, spare, "spare", 2)
    controller.stop()

    assert scene.answered.total() == 12 and scene.unanswered.total() == 3
    assert len(main.shares) + len(spare.shares) == 15
    for position, by in enumerate(("rig", "pool")):
        expected = Counter({(("ann", "main")[position], outcome): 1
                            for outcome in ("duplicate", "invalid")})
        for key, count in scene.answered.items():
            expected[key[position], key[2]] += count
        for key, count in scene.unanswered.items():
            expected[key[position], "unanswered"] += count
        assert expected == {
            (row[by], outcome): count for row in scene.rows("report", by)
            for outcome, count in row.items() if isinstance(count, int) and count}
    assert {key[2] for key in scene.answered} == {"accepted", "rejected", "stale"}

    losses = scene.rows("losses", "rig")
    assert [row["rig"] for row in losses] == ["ann", "bob"]
    for row in losses:
        parts = {key: int(value) for key, value in row.items() if key.endswith("_ms")}
        assert 0 < parts.pop("total_ms") == sum(parts.values()) <= (time.time() - began) * 1000

    gap, verdict = controller.ctl("audit").splitlines()  # the kill left the gap
    assert gap.startswith("gap from ") and verdict.startswith("passed: shares 17,")
    first, second = [row["sequence"] for row in controller.shares()[:2]]
    with closing(sqlite3.connect(controller.state_dir / "ledger.db")) as db, db:
        db.execute("UPDATE shares SET credit = credit || '0' WHERE sequence = ?", [first])
        db.execute("UPDATE shares SET (header, patch) = (SELECT header, patch FROM shares"
                   " WHERE outcome = 'stale') WHERE sequence = ?", [second])
    findings = controller.ctl("audit", status=1)
    assert f"share {first} (" in findings and "its credit is 10, and its target earns 1" in findings
    assert re.search(
        rf"^shares .*\b{second}\b.*: each has credit for the same proof", findings, re.M)
