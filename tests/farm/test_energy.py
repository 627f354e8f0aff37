"""What the GPUs draw, from their agents' reports to `report --energy`."""

import json

from harness import wait_until
from harness.books import Books
from harness.mock_agent import solve

PRACTICE = {"url": "practice://", "algorithm": "cuckatoo15"}
POWER = {"known": 0b10, "power_mw": 300000}


def test_only_the_metered_part_of_the_work_counts(programs, tmp_path):
    books = Books(programs, tmp_path / "books", 6)
    quarter = ("--from", "2026-01-31 09:31", "--to", "2026-01-31 09:44")
    first, second = (int(row["work"]) for row in books.report(
        "--by", "gpu", "--from", "2026-01-31 09:30", "--to", "2026-01-31 09:45"))
    assert first > 0 < second
    columns = ["gpu", "algorithm", "gpu_hours", "kwh", "watts_per_gpu", "work_per_joule"]
    rows = books.report("--energy", "--by", "gpu", *quarter)
    assert [tuple(row[name] for name in columns) for row in rows] == [
        ("0000:01:00.0", "cuckatoo15", "0.250", "0.050", "200.0", f"{first / 180000:.4g}"),
        ("0000:02:00.0", "cuckatoo15", "0.125", "0.010", "80.0", f"{second / 72000:.4g}")]
    for period in (quarter, ("--month", "2026-01"), ()):
        (farm,) = books.report("--energy", *period)
        assert (farm["kwh"], farm["watts_per_gpu"]) == ("0.060", "160.0")
    assert books.report("--energy", "--month", "2026-02") == []
    assert books.report("--energy", "--owner", "ann") == []
    assert "not by pool" in books.run("report", "--energy", "--by", "pool", status=2).stderr


def test_reported_energy_reaches_the_ledger_and_a_lie_is_bounded(programs, farm, mock_agents):
    controller = farm.controller(PRACTICE)
    rig, liar, blind = (mock_agents(controller, name) for name in ("a", "b", "c"))
    rig.next_lease(), liar.next_lease(), blind.next_lease()
    rig.claims = {"sensors": POWER, "energy_mj": 2**64 - 1000}  # from before the next session
    rig.join()
    lease = rig.next_lease()
    rig.claim(controller, 2, sensors=POWER, energy_mj=2**64 - 1000)
    rig.report(rig.solution(lease, *solve(programs, rig.pre_pow(lease), lease.first)))
    rig.claim(controller, 3, sensors=POWER, energy_mj=36_000_000 - 1000)
    liar.claim(controller, 1, sensors=POWER)
    liar.claim(controller, 2, sensors=POWER, energy_mj=2**62)
    wait_until(lambda: controller.status()["shares"]["accepted"], "the verdict")
    controller.stop()

    rows = json.loads(controller.ctl("report", "--energy", "--by", "rig", "--format", "json"))
    honest, lied = rows
    assert (honest["rig"], honest["kwh"]) == ("a", "0.010")
    assert 0 < float(honest["work_per_joule"]) <= 1.001 * 42 / 36000
    assert lied["rig"] == "b" and 0.08 < float(lied["kwh"]) < 0.5
