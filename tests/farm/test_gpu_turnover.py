"""A rig whose GPUs have other addresses at each join. The ledger keeps each one's totals."""

import sqlite3
from contextlib import closing

from harness import wait_until

PRACTICE = {"url": "practice://", "algorithm": "cuckatoo15"}


def test_a_rig_that_keeps_inventing_gpus_opens_few_accounts(farm, mock_agents):
    def join_with(bus):
        ids = [f"0000:{bus:02x}:{i // 8:02x}.{i % 8}" for i in range(64)]
        rig.connect(controller)
        rig.hello(devices=[{"id": each, "model": "Mock", "vendor": "other"} for each in ids])
        wait_until(lambda: rig.welcome, "the welcome")
        rig.report(rig.solution(lease, 0, [], device=ids[0]))
        return ids

    controller = farm.controller(PRACTICE)
    rig = mock_agents(controller)
    lease = rig.next_lease()
    lists = [join_with(bus) for bus in range(2, 8)]
    assert "left out" in controller.log
    join_with(3)
    listed = controller.connected_rigs()[rig.name]["devices"]
    assert len(listed) == 64 and {each["id"] for each in listed} <= {*lists[0], *lists[1]}
    controller.stop()
    with closing(sqlite3.connect(controller.state_dir / "ledger.db")) as db:
        assert {device for device, in db.execute("SELECT device FROM accounts")} == {
            lists[0][0], lists[1][0], "unknown"}
