"""A controller with more rigs than file descriptors."""

import re
import resource
import select
import socket
from contextlib import ExitStack, closing

from harness import BIN, usage, wait_until
from harness.hash_pools import NiceHashDecredPool
from harness.simulator import Simulator

LIMIT = 128  # of which 32 are kept from rigs, and 8 are the lobby


def limit_files(controller, count):
    hard = resource.prlimit(controller.process.pid, resource.RLIMIT_NOFILE)[1]
    resource.prlimit(controller.process.pid, resource.RLIMIT_NOFILE, (count, hard))


def test_the_controller_raises_its_limit_and_warns_of_a_low_one(programs, farm):
    config = farm.controller({"url": "practice://", "coin": "grin"}, started=False).write_config()
    controller = programs.start("/usr/bin/prlimit", "--nofile=64:512", BIN / "rookery-controller",
                                "--config", config)
    controller.wait_for_log("only 512 files may be open")
    controller.wait_for_log("rigs can join")
    assert resource.prlimit(controller.pid, resource.RLIMIT_NOFILE) == (512, 512)


def test_surplus_rigs_are_turned_away_while_pools_ledger_and_metrics_carry_on(
        farm, pools, mock_agents):
    pool = pools(NiceHashDecredPool, difficulty=16)
    controller = farm.controller(pool, started=False)
    controller.start(log_level="info")
    limit_files(controller, LIMIT)
    port = int(controller.address.rpartition(":")[2])
    with closing(Simulator(port, controller.token_file, 100)) as crowd, ExitStack() as opened:
        controller.wait_for_log("refused rig .* file descriptors")
        # These take the lobby and would take all the rest, since they never leave by themselves.
        idlers = [opened.enter_context(socket.create_connection(("127.0.0.1", port)))
                  for _ in range(LIMIT)]
        hang_ups = select.poll()
        for idler in idlers:
            hang_ups.register(idler, select.POLLRDHUP)
        # ZeroMQ itself drops them after 30 s, and until then would spin on those not yet accepted.
        wait_until(lambda: len(hang_ups.poll(0)) >= LIMIT // 2, "the hang-ups", timeout=25)
        wait_until(lambda: usage.descriptors(controller.process.pid) <= LIMIT * 7 // 8,
                   "descriptors to spare")
        controller.wait_for_log("hung up on a rig")

        pool.kill()
        pool.start()
        wait_until(lambda: len(pool.logins) == 2, "a new connection to the pool")
        pool.wait_for_accepted(2, pool.new_block())
        assert re.search(rb'faults_total{kind="rig_refused"} [1-9]', controller.get("/metrics")[1])
        wait_until(lambda: controller.rigs_with("accepted"), "rows in the ledger")
        wait_until(lambda: len(controller.connected_rigs()) >= 40, "the rigs that fit")

        limit_files(controller, 1024)
        mock_agents(controller, "late")
        assert crowd.counts().complaints == 0
