"""Bad input from a pool or a rig is refused, counted and logged. Nobody else notices."""

import json
import random

import pytest

from harness import wait_until
from harness.grin_pools import GrinNode
from harness.invariants import assert_records_agree, assert_sound
from harness.mock_agent import DEVICE, format_token, read_token, solve
from harness.tari_pools import TariPool

FALSE_PROOF = list(range(1, 43))


def grin_job(**changes):
    job = {"height": 2000, "job_id": 0, "difficulty": 1, "pre_pow": "00" * 238, **changes}
    return json.dumps({"id": "Stratum", "jsonrpc": "2.0", "method": "job", "params": job}).encode()


def tari_job(**changes):
    job = {"height": 2000, "job_id": "a", "blob": "00" * 32, "target": "ff" * 8, **changes}
    return json.dumps({"jsonrpc": "2.0", "method": "job", "params": job}).encode()


# Each line, and what the log must say of it. The log takes ten faults of a kind a minute.
NOT_MESSAGES = [
    (b"HTTP/1.1 400 Bad Request", "JSON"), (b'{"id":"1","method":"job","par', "JSON"),
    (b"\xff\xfe\x00\x1b[2J", "JSON"), (b"[" * 50000, "JSON"), (b"[1,2]", "object")]
BAD_GRIN_JOBS = [
    (grin_job(pre_pow="zz" * 238), "pre_pow"), (grin_job(pre_pow="00" * 237), "pre_pow"),
    (grin_job(pre_pow="00" * 9000), "pre_pow"), (grin_job(pre_pow=None), "pre_pow"),
    (grin_job(height=-1), "height"), (grin_job(job_id=2**64), "job_id"),
    (grin_job(difficulty=[1]), "difficulty"), (grin_job(xn="00" * 9), "xn")]
BAD_TARI_JOBS = [
    (tari_job(blob="00" * 31), "blob"), (tari_job(target="00" * 8), "target"),
    (tari_job(target="fff"), "target"), (tari_job(xn="00" * 9), "xn"),
    (tari_job(job_id="j" * 5000), "job_id")]


def warnings(controller):
    return [line for line in controller.log.splitlines() if line.split()[1] == "warning"]


def assert_fault(controller, name, cause, provoke):
    """provoke() raises the count of that fault by one, and logs a warning with the cause."""
    count, logged = controller.status()["faults"][name], len(warnings(controller))
    provoke()
    controller.wait_for_count("faults", name, count + 1)
    assert controller.status()["faults"][name] == count + 1
    assert any(cause in line for line in warnings(controller)[logged:]), f"no word of {cause}"


@pytest.fixture
def pool(pools):
    return pools()


@pytest.fixture
def controller(farm, pool, mock_agents):
    """With another rig, which must keep its session and its lease, and get the next job."""
    controller = farm.controller(pool)
    bystander = mock_agents(controller, "rig1")
    bystander.next_lease()
    yield controller
    assert not bystander.refusals and not bystander.cancels
    job = pool.refresh()
    wait_until(lambda: bystander.pre_pow(bystander.next_lease()) == job.header, "the next job")
    assert not pool.shares and len(pool.logins) == 1


@pytest.fixture
def mining_controller(farm, pool):
    """With a real rig at work, which must go on mining in the same session whatever is done."""
    controller = farm.controller(pool)
    bystander = farm.agent(controller)
    pool.wait_for_accepted(1)
    yield controller
    pool.wait_for_accepted(2, pool.refresh())
    assert bystander.log.count("joined") == 1
    farm.stop()
    rows = controller.shares()
    assert {row["outcome"] for row in rows if row["rig"] == bystander.name} == {"accepted"}
    assert set(pool.verdicts()) == {"accepted"}
    assert_records_agree([row for row in rows if row["outcome"] == "accepted"], [pool])


@pytest.mark.parametrize("kind, lines", [
    (GrinNode, NOT_MESSAGES), (GrinNode, BAD_GRIN_JOBS), (TariPool, NOT_MESSAGES + BAD_TARI_JOBS)],
    ids=["not messages", "grin jobs", "tari"])
def test_a_malformed_pool_line_is_skipped(farm, pools, mock_agents, kind, lines):
    pool = pools(kind)
    controller = farm.controller(pool)
    rig = mock_agents(controller, algorithm=pool.algorithm.name)
    rig.next_lease()
    for line, cause in lines:
        assert_fault(controller, "pool_malformed", cause, lambda: pool.send_raw(line + b"\n"))

    job = pool.refresh()
    wait_until(lambda: job.header in rig.headers[rig.leases[-1].id].content, "the next good job")
    assert len({lease.header for lease in rig.ranges()}) == 2
    assert not any(cancel.abort_now for cancel in rig.cancels)
    assert len(pool.logins) == 1
    assert "\x1b" not in controller.log


def test_an_oversized_pool_line_costs_only_that_connection(farm, pools):
    pool = pools()
    controller = farm.controller(pool)
    agent = farm.agent(controller)
    pool.wait_for_accepted(1)
    assert_fault(controller, "pool_oversized", "line", lambda: pool.send_raw(b"x" * 2**20))
    wait_until(lambda: len(pool.logins) == 2, "a new connection")
    pool.wait_for_accepted(2)
    assert agent.log.count("joined") == 1
    assert_sound(farm, pool, unanswered=True)


def test_lines_may_arrive_in_pieces_or_together(farm, pools, mock_agents):
    pool = pools()
    controller = farm.controller(pool)
    rig = mock_agents(controller)
    rig.next_lease()
    pool.receive = lambda *_: None  # an answer to a keepalive would land inside a line
    stream = b"\r\n".join(grin_job(job_id=n, pre_pow=f"{n:02x}" * 238) for n in range(3)) + b"\n"
    for start in range(0, len(stream), 401):
        pool.send_raw(stream[start:start + 401])
        assert controller.is_ready()
    wait_until(lambda: rig.pre_pow(rig.leases[-1]) == b"\x02" * 238, "the last job")
    assert controller.status()["faults"]["pool_malformed"] == 0


def test_malformed_rig_messages_are_refused_and_the_session_goes_on(controller, mock_agents, wire):
    rig = mock_agents(controller)
    lease = rig.next_lease()
    want = wire.Up(want={}).SerializeToString()
    for cause, provoke in [
            ("mock", lambda: rig.send_raw(b"\xff" * 100)),
            ("frame", lambda: rig.send_raw(want, want, want)),
            ("Solution.proof", lambda: rig.send(
                solution=rig.solution(lease, lease.first, [1] * 1000))),
            ("Solution.number", lambda: rig.send(
                solution=rig.solution(lease, 0, FALSE_PROOF, number=0))),
            ("twice", lambda: rig.send(want={"needs": [{"device": DEVICE}] * 2})),
            ("rate", lambda: rig.send(
                heartbeat={"devices": [{"device": DEVICE, "rate": float("nan")}]})),
            ("Hello.name", lambda: rig.hello(name="rig\n\x1b[2J"))]:
        refused = len(rig.refusals)
        assert_fault(controller, "rig_malformed", cause, provoke)
        refusal, = wait_until(lambda: rig.refusals[refused:], "the refusal")
        assert refusal.reason == wire.Refuse.MALFORMED and refusal.text
    assert rig.next_lease().id > lease.id
    assert "\x1b" not in controller.log


def test_damaged_rig_messages_crash_nothing(mining_controller, mock_agents, wire):
    controller = mining_controller
    rig = mock_agents(controller)
    lease = rig.next_lease()
    samples = [wire.Up(**body).SerializeToString() for body in (
        {"solution": rig.solution(lease, lease.first, FALSE_PROOF)},
        {"want": {"needs": [{"device": DEVICE, "newest_lease": lease.id}]}},
        {"heartbeat": {"devices": [{"device": DEVICE, "rate": 1, "work": [
            {"algorithm": "cuckatoo15", "finished": 5}], "states": [{"state": 2, "ms": 9}]}]}})]
    seeded = random.Random(1)
    for _ in range(500):
        message = bytearray(seeded.choice(samples))
        for _ in range(seeded.randint(1, 3)):
            message[seeded.randrange(len(message))] = seeded.randrange(256)
        rig.send_raw(bytes(message))
    rig.report(rig.solution(lease, lease.first, FALSE_PROOF, number=2**40))
    assert controller.status()["faults"]["rig_malformed"] > 0
    assert rig.name not in controller.rigs_with("accepted")


def test_an_oversized_rig_message_costs_only_that_connection(controller, mock_agents):
    rig = mock_agents(controller)
    rig.send_raw(bytes(16 * 2**20))
    rig.welcome = None
    assert_fault(controller, "rig_reconnected", "512 KiB",
                 lambda: wait_until(lambda: rig.welcome or rig.hello(), "a new session"))
    assert rig.next_lease()


def test_a_rig_that_stops_reading_loses_its_session(controller, mock_agents):
    rig = mock_agents(controller)
    rig.reading = False

    def overflowed():
        for _ in range(1000):  # The refusals quote the name, and so fill the buffers soon.
            rig.send(hello={"name": "\x01" * 50})
        rig.send(heartbeat={})
        return controller.status()["faults"]["rig_backlog"]

    assert wait_until(overflowed, "the controller's queue to fill") == 1
    assert "rig mock has stopped reading" in controller.log
    assert rig.name not in controller.connected_rigs()


def rows_of(controller, rig):
    return [row for row in controller.shares() if row["rig"] == rig.name]


def test_a_false_proof_earns_nothing_and_goes_nowhere(mining_controller, mock_agents):
    controller = mining_controller
    rig = mock_agents(controller)
    lease = rig.next_lease()
    cases = [(FALSE_PROOF, "edge"), (FALSE_PROOF[::-1], "ascending"), (FALSE_PROOF[:41], "41"),
             (FALSE_PROOF[:41] + [2**15], "graph"), ([], "0")]
    for proof, cause in cases:
        assert_fault(controller, "find_invalid", cause,
                     lambda: rig.report(rig.solution(lease, lease.first, proof)))
    rows = rows_of(controller, rig)
    assert [(row["outcome"], row["credit"]) for row in rows] == [("invalid", "0")] * len(cases)
    assert all(row["reason"] for row in rows)


def test_a_true_proof_outside_the_lease_is_refused(programs, controller, mock_agents):
    rig, other = mock_agents(controller), mock_agents(controller, "other")
    lease, others_lease = rig.next_lease(), other.next_lease()
    nonce, proof = solve(programs, rig.pre_pow(lease), lease.last + 2**32)
    for solution in (rig.solution(lease, nonce, proof), rig.solution(lease, lease.last + 1, proof),
                     rig.solution(others_lease, others_lease.first, proof)):
        assert_fault(controller, "find_outside_lease", "lease", lambda: rig.report(solution))
    assert [(row["outcome"], row["credit"]) for row in rows_of(controller, rig)] == [
        ("invalid", "0")] * 3
    assert rows_of(controller, other) == []


def solve_a_lease(programs, rig):
    """Returns the arguments of rig.solution()."""
    lease = rig.next_lease()
    nonce, proof = solve(programs, rig.pre_pow(lease), lease.first)
    while lease.last < nonce:
        lease = rig.next_lease()
    return lease, nonce, proof


def test_a_share_sent_again_reaches_the_pool_once(programs, farm, pool, mock_agents):
    controller = farm.controller(pool)
    rig = mock_agents(controller)
    lease, nonce, proof = solve_a_lease(programs, rig)
    solution = rig.solution(lease, nonce, proof)
    rig.report(solution)
    controller.wait_for_count("shares", "accepted", 1)

    rig.report(solution)
    assert_fault(controller, "find_duplicate", "mock",
                 lambda: rig.report(rig.solution(lease, nonce, proof)))
    rig.connect(controller)
    rig.join()
    rig.report(solution)
    assert controller.status()["shares"]["duplicate"] == 1, "a resend is no duplicate"
    controller.kill()
    controller.start()
    rig.connect(controller)
    rig.join()
    rig.report(solution)
    rig.report({**solution, "number": 99})

    farm.stop()
    assert [(row["outcome"], int(row["credit"]) > 0) for row in controller.shares()] == [
        ("accepted", True), ("duplicate", False), ("stale", False)]
    assert len(pool.shares) == 1


def test_a_resend_is_no_duplicate_while_the_ledger_is_behind(programs, farm, pool, mock_agents):
    controller = farm.controller(pool)
    rig = mock_agents(controller)
    lease, nonce, proof = solve_a_lease(programs, rig)
    solution = rig.solution(lease, nonce, proof)
    with controller.ledger_locked():
        rig.report(solution)
        rig.report(solution)
        status = controller.status()
        assert status["ledger"]["alarm"]
        assert status["shares"]["duplicate"] == status["faults"]["find_duplicate"] == 0
        assert_fault(controller, "find_duplicate", "mock",
                     lambda: rig.report(rig.solution(lease, nonce, proof)))
    controller.wait_for_count("shares", "accepted", 1)

    farm.stop()
    assert [row["outcome"] for row in controller.shares()] == ["accepted", "duplicate"]
    assert len(pool.shares) == 1


def test_a_wrong_token_gets_no_work(farm, controller, tmp_path):
    farm_key, ticket = read_token(controller.token_file)
    forged = tmp_path / "forged-token"
    forged.write_text(format_token(farm_key, bytes(byte ^ 1 for byte in ticket)))
    elsewhere = farm.controller({"name": "trial", "url": "practice://", "coin": "grin"})

    farm.agent(controller, token_file=forged).wait_for_log("refused.*token")
    farm.agent(controller, token_file=elsewhere.token_file).wait_for_log("another farm")
    assert controller.status()["faults"]["rig_refused"] > 0
    assert [rig["name"] for rig in controller.status()["rigs"]] == ["rig1"]
    assert {lease.rig for lease in controller.leases()} == {"rig1"}
    assert controller.token_file.read_text().strip() not in controller.log


def test_a_rig_must_join_first_and_cannot_take_anothers_name(controller, mock_agents, wire):
    rig = mock_agents(controller, joined=False)
    for reason, provoke in [
            (wire.Refuse.NO_SESSION, rig.want),
            (wire.Refuse.BAD_TICKET, lambda: rig.hello(ticket=b"")),
            (wire.Refuse.BAD_CREDENTIAL, lambda: rig.hello(ticket=b"", credential=bytes(64))),
            (wire.Refuse.VERSION, lambda: rig.hello(protocol_version=0)),
            (wire.Refuse.NAME_TAKEN, lambda: rig.hello(name="rig1"))]:
        refused = len(rig.refusals)
        provoke()
        refusal, = wait_until(lambda: rig.refusals[refused:], "the refusal")
        assert refusal.reason == reason and refusal.text
    assert not rig.welcome and not rig.leases
