"""A mixed farm: each GPU works for the first pool whose `match` selects it."""

import pytest

from harness import wait_until

GIB = 2**30
LABELS = {"hall-a": ["a-*", "spare?"], "hall-b": "b-*", "empty": []}
GPUS = {
    "0000:01:00.0": {"model": "NVIDIA GeForce RTX 4090", "vendor": "nvidia",
                     "memory_bytes": int(23.6 * GIB)},
    "0000:0a:00.0": {"model": "Radeon RX 580", "vendor": "amd", "memory_bytes": 8 * GIB}}
BIG, SMALL = GPUS


def practice(name, **keys):
    return {"name": name, "url": "practice://", "algorithm": "cuckatoo15", **keys}


def mixed_rig(mock_agents, controller, name):
    rig = mock_agents(controller, name, joined=False)
    rig.hello(devices=[{"id": address, **gpu, "abilities": [{"algorithm": rig.algorithm}]}
                       for address, gpu in GPUS.items()])
    rig.send(want={"needs": [{"device": address} for address in GPUS]})
    wait_until(lambda: len(rig.leases) >= len(GPUS), "a lease for each GPU")
    return rig


def gpus_of(controller, pool):
    return {(rig["name"], device["id"]) for rig in controller.status()["rigs"]
            for device in rig["devices"] if device["pool"] == pool}


@pytest.fixture
def controller(farm):
    return farm.controller(practice("rest"), labels=LABELS)


def test_each_key_selects_its_gpus_and_a_reload_moves_them(controller, mock_agents):
    names = ["a-1", "b-1", "Spare7"]
    rigs = [mixed_rig(mock_agents, controller, name) for name in names]
    for number, (match, chosen_rigs, chosen_gpus) in enumerate([
            ({}, names, GPUS),
            ({"rig": "?-1"}, ["a-1", "b-1"], GPUS),
            ({"label": "hall-a"}, ["a-1", "Spare7"], GPUS),
            ({"label": ["hall-b", "empty"]}, ["b-1"], GPUS),
            ({"label": "empty"}, [], []),
            ({"label": "hall-a", "rig": ["*1"], "vendor": "AMD"}, ["a-1"], [SMALL]),
            ({"model": ["*rtx 40[89]0*", "RX 580"]}, names, [BIG]),
            ({"device": "0A:00.0"}, names, [SMALL]),
            ({"device": ["00000000:01:00.0", "0001:0a:00.0"]}, names, [BIG]),
            ({"min_memory_gib": 8}, names, GPUS),
            ({"min_memory_gib": 9}, names, [BIG]),
            ({"min_memory_gib": 24}, names, [BIG]),
            ({"min_memory_gib": 25}, [], [])]):
        pool = f"chosen{number}"
        controller.config["pools"] = [practice(pool, match=match), practice("rest")]
        controller.reload()
        wait_until(lambda: controller.status()["pools"][0]["name"] == pool
                   and controller.pool(pool)["healthy"], "the reload")
        expected = {(rig, gpu) for rig in chosen_rigs for gpu in chosen_gpus}
        wait_until(lambda: gpus_of(controller, pool) == expected, f"the GPUs for {match}")
        assert len(gpus_of(controller, "rest")) == len(names) * len(GPUS) - len(expected)
    assert not any(rig.refusals for rig in rigs)


def test_a_gpu_that_no_pool_matches_stops_and_says_why(farm, pools, mock_agents, wire):
    pool = pools()
    controller = farm.controller(pool.config(match={"rig": "a-*"}))
    rig = mock_agents(controller, "a-1")
    lease = rig.next_lease()
    assert not mock_agents(controller, "b-1").welcome.has_work

    rig.state = wire.IDLE
    controller.ctl("rig", "rename", "a-1", "c-1")
    wait_until(lambda: lease.id in {cancel.lease for cancel in rig.cancels}, "its lease to end")
    wait_until(lambda: '"match" that leaves it out' in controller.ctl("status"), "the reason")

    controller.config["pools"] = [pool.config(match={"rig": "c-*"})]
    controller.reload()
    assert rig.next_lease().id > lease.id and len(pool.logins) == 1


def test_check_shows_the_gpus_that_a_reload_then_moves(programs, farm, pools, mock_agents):
    def check():
        return programs.run("rookery-controller", "--config", controller.write_config(),
                            "--check").stdout

    dead = pools(started=False).config("dead")
    controller = farm.controller(dead, practice("rest"), labels=LABELS, started=False)
    assert "No running controller" in check() and not controller.state_dir.exists()
    controller.start()
    for name in ["a-1", "b-1"]:
        mixed_rig(mock_agents, controller, name)
    assert "move 0 of the running controller's 4" in check()

    controller.config["pools"][:0] = [{**practice("unfit"), "algorithm": "cuckatoo16"},
                                      practice("big", match={"min_memory_gib": 20})]
    controller.config["devices"] = [
        {"match": {"label": "hall-b", "vendor": "amd"}, "enabled": False}]
    shown = check()
    assert "move 3 of" in shown and "2 from rest to big" in shown
    assert [line.split()[:4] for line in shown.splitlines()[-3:]] == [
        ["a-1", BIG, "rest", "big"], ["b-1", BIG, "rest", "big"], ["b-1", SMALL, "rest", "(idle)"]]
    assert len(gpus_of(controller, "rest")) == 4

    controller.ctl("reload")
    wait_until(lambda: gpus_of(controller, "big") == {("a-1", BIG), ("b-1", BIG)}, "the move")
    assert gpus_of(controller, "rest") == {("a-1", SMALL)} and "move 0 of" in check()
    controller.kill()
    assert "No running controller" in check()
