"""What must hold after any run of a farm, whatever happened to it on the way."""

from collections import Counter

OUTCOMES = {"accepted": "accepted", "stale": "stale"}  # any other verdict is "rejected"


def assert_disjoint(leases):
    """No nonce of a header is in two of these leases."""
    assert leases
    ordered = sorted(leases, key=lambda lease: (lease.header, lease.first))
    for earlier, later in zip(ordered, ordered[1:]):
        assert earlier.header != later.header or earlier.last < later.first, (
            f"leased twice: {earlier} and {later}")


def name_of_share(share):
    """A cycle belongs to one graph, so a nonce and a proof name a share, whatever its job. A hash's
    share is named by the hashed bytes."""
    return (share.nonce, share.proof) if hasattr(share, "proof") else share.header.hex()


def name_of_row(row):
    is_hash = row["input"] and not row["proof"]
    return row["input"] if is_hash else (int(row["nonce"]), tuple(row["proof"]))


def _by_name(pairs, where):
    repeated = [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]
    assert not repeated, f"twice in {where}: {repeated}"
    return dict(pairs)


def assert_records_agree(rows, pools, unanswered=False, lost=False):
    """The ledger's rows and the pools' records are the same, each share once.

    With `unanswered`, a row may say so in place of the pool's verdict, or of never having arrived.
    With `lost`, a share may have no row.
    """
    seen = _by_name([(name_of_share(share), OUTCOMES.get(share.verdict, "rejected"))
                     for pool in pools for share in pool.shares], "the pools' records")
    booked = _by_name([(name_of_row(row), row["outcome"]) for row in rows], "the ledger")
    excused = {"unanswered"} if unanswered else set()
    for key, verdict in seen.items():
        assert booked.get(key) in {verdict} | excused or (lost and key not in booked), (
            f"share {key} is {verdict} at the pool and {booked.get(key)} in the ledger")
    for key in booked.keys() - seen.keys():
        assert booked[key] in {"local", "stale"} | excused, (
            f"share {key} is {booked[key]} in the ledger, and no pool saw it")


def _died_behind(run):
    """A dead disk does not hold shares back, so kill -9 under the ledger's alarm may lose rows."""
    return run.returncode < 0 and (
        run.stderr.rfind("the ledger is behind") > run.stderr.rfind("the ledger has caught up"))


def assert_sound(farm, *pools, unanswered=False, refusals=("stale",)):
    """Stops a farm of honest rigs, and checks its leases and its books against the pools."""
    farm.stop()
    assert_disjoint([lease for controller in farm.controllers for lease in controller.leases()])
    rows = [row for controller in farm.controllers for row in controller.shares()]
    lost = any(_died_behind(run) for controller in farm.controllers for run in controller.runs)
    assert_records_agree(rows, pools, unanswered, lost)
    for pool in pools:
        assert set(pool.verdicts()) <= {"accepted", *refusals}
    return rows
