"""Grin's Stratum as the node speaks it, and the ways in which other servers differ."""

import struct

from harness import cuckoo
from harness.pool import Job, Pool, is_unsigned, require

PRE_POW_SIZE = 238
TIP = slice(18, 50)  # the previous block's hash
CANNOT_VALIDATE = (-32502, "Failed to validate solution")


class Refusal(Exception):
    """An error reply: its code and its message."""


class GrinNode(Pool):
    protocol = "grin"
    default_algorithm = "cuckatoo15"
    hashed = staticmethod(cuckoo.grin_input)
    share_difficulty = staticmethod(cuckoo.grin_difficulty)

    push_id = "Stratum"
    login_refusal = None  # the node serves anyone
    refusals = {
        "stale": (-32503, "Solution submitted too late"),
        "low difficulty": (-32501, "Share rejected due to low difficulty"),
    }
    syncing = False
    has_template = False  # it builds none until a miner comes

    def make_header(self):
        """A refreshed job has another time and other roots, and builds on the same tip."""
        tip = self.jobs[-1].header[TIP] if self.jobs else self.random.randbytes(32)
        return (struct.pack(">HQq", 5, self.height, self.job_count) + tip
                + self.random.randbytes(PRE_POW_SIZE - TIP.stop))

    def make_job_id(self):
        return len(self.jobs)

    def is_duplicate(self, share):
        """The node does not look. Tests search its record for repeats instead."""
        return False

    def accepts_id(self, request_id):
        return isinstance(request_id, str) or is_unsigned(request_id, 32)

    def template(self, miner, job):
        self.note_sent(miner, job)
        return {"height": job.height, "job_id": job.id, "difficulty": job.difficulty,
                "pre_pow": job.header.hex()}

    def push(self, miner):
        if miner.login or not self.login_refusal:
            miner.send({"id": self.push_id, "jsonrpc": "2.0", "method": "job",
                        "params": self.template(miner, self.jobs[-1])})

    def receive(self, miner, request):
        require(isinstance(request, dict) and self.accepts_id(request.get("id"))
                and isinstance(request.get("jsonrpc"), str)
                and isinstance(request.get("method"), str), f"not a request: {request}")
        method = request["method"]
        require(method in ("login", "getjobtemplate", "submit", "keepalive", "status"),
                f"unknown method: {request}")
        reply = {"id": self.reply_id(request), "jsonrpc": "2.0", "method": method,
                 "result": None, "error": None}
        try:
            if self.login_refusal and not miner.login and method != "login":
                raise Refusal(*self.login_refusal)
            reply["result"] = getattr(self, f"on_{method}")(miner, request.get("params"))
        except Refusal as refusal:
            reply["error"] = dict(zip(("code", "message"), refusal.args))
        if self.answers(method):
            miner.send(reply)
        self.follow_up(miner, method)

    def reply_id(self, request):
        return request["id"]

    def answers(self, method):
        return method != "submit" or self.answers_shares

    def follow_up(self, miner, method):
        if method == "getjobtemplate" and not self.has_template and not self.syncing:
            self.has_template = True
            self.push(miner)

    def on_login(self, miner, params):
        require(isinstance(params, dict)
                and all(isinstance(params.get(key), str) for key in ("login", "pass", "agent")),
                f"login needs three strings: {params}")
        miner.login = params
        self.logins.append(params)
        return "ok"

    def on_getjobtemplate(self, miner, _):
        if self.syncing:
            raise Refusal(-32000, "Node is syncing - Please wait")
        placeholder = Job(0, 0, struct.pack(">H", 1).ljust(PRE_POW_SIZE, b"\0"), self.difficulty)
        return self.template(miner, self.jobs[-1] if self.has_template else placeholder)

    def on_keepalive(self, miner, _):
        return "ok"

    def on_status(self, miner, _):
        verdicts = self.verdicts()
        accepted, stale = verdicts.pop("accepted", 0), verdicts.pop("stale", 0)
        return {"id": "0", "height": self.height, "difficulty": self.difficulty,
                "accepted": accepted, "rejected": sum(verdicts.values()), "stale": stale}

    def on_submit(self, miner, params):
        require(isinstance(params, dict)
                and all(is_unsigned(params.get(key), 64) for key in ("height", "job_id", "nonce"))
                and isinstance(params.get("pow"), list)
                and all(is_unsigned(edge, 64) for edge in params["pow"]),
                f"submit has missing or mistyped members: {params}")
        require(is_unsigned(params.get("edge_bits"), 32)
                and params["edge_bits"] == self.algorithm.edge_bits, f"wrong edge_bits: {params}")
        require(params["height"] > 0, "a share for the placeholder of height 0")
        live = {(job.height, job.id): job for job in self.jobs}
        job = live.get((params["height"], params["job_id"]))
        verdict = self.judge(miner, job, params["nonce"], params["pow"])
        if verdict != "accepted":
            raise Refusal(*self.refusals.get(verdict, CANNOT_VALIDATE))
        return self.praise(self.algorithm.proof_hash(params["pow"]))

    def praise(self, proof_hash):
        """One share in four is called a block, so that both forms of success are seen."""
        return f"blockfound - {proof_hash.hex()}" if proof_hash[-1] % 4 == 0 else "ok"


class MwcNode(GrinNode):
    """With compulsory login. Job ids keep rising, so 0 never marks a new block."""

    login_refusal = (-32504, "Login first")

    def make_job_id(self):
        return self.job_count + 1


class PublicPool(GrinNode):
    """What the pools below have in common, unlike a node."""

    login_refusal = (-32500, "Login first")
    has_template = True
    is_duplicate = Pool.is_duplicate

    def praise(self, proof_hash):
        return "ok"


class GrinPool(PublicPool):
    """grin-pool: string ids only, the height inside the job id, one code for most refusals."""

    refusals = {**GrinNode.refusals, "low difficulty": CANNOT_VALIDATE}

    def accepts_id(self, request_id):
        return isinstance(request_id, str)

    def make_job_id(self):
        return self.height * 1000 + len(self.jobs)


class BtcComPool(PublicPool):
    """Job ids are unordered 32-bit hashes, and each takes one share for a nonce."""

    def make_job_id(self):
        return self.random.getrandbits(31) | (self.job_count + 1) % 2 << 31

    def is_duplicate(self, share):
        return any(earlier.nonce == share.nonce for earlier in self.accepted(share.job))


class NiceHashPool(PublicPool):
    """A longer pre_pow fixes the nonce's leading bytes. Jobs follow the login, unasked."""

    prefix_size = 3
    push_id = 7

    def make_job_id(self):
        return self.job_count + 1

    def template(self, miner, job):
        return {**super().template(miner, job), "pre_pow": (job.header + miner.prefix).hex(),
                "cleanjob": job is self.jobs[0]}

    def answers(self, method):
        return method != "getjobtemplate" and super().answers(method)

    def follow_up(self, miner, method):
        if method == "login":
            self.push(miner)


class GrinXnPool(PublicPool):
    """The nonce's leading bytes come in a job member of their own."""

    prefix_size = 2

    def template(self, miner, job):
        return {**super().template(miner, job), "xn": miner.prefix.hex()}


class OwnIdsPool(PublicPool):
    """Every reply has the pool's own id, and some answer no request, as open-grin-pool's do."""

    def reply_id(self, request):
        return "182"

    def follow_up(self, miner, method):
        miner.send({"id": "0", "jsonrpc": "2.0", "method": "status", "error": None,
                    "result": self.on_status(miner, None)})
