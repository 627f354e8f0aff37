"""The Monero-style dialect of Tari's Cuckaroo pools."""

import re

from harness import cuckoo
from harness.pool import Pool, is_unsigned, require


class TariPool(Pool):
    """Fixes the nonce's high bytes with `xn`, and offers keep-alives."""

    protocol = "tari"
    default_algorithm = "cuckaroo15"
    hashed = staticmethod(cuckoo.tari_input)
    share_difficulty = staticmethod(cuckoo.tari_difficulty)

    prefix_size = 2
    extensions = ["keepalive"]
    success = {"status": "OK"}
    refusals = {
        "stale": "Block expired",
        "duplicate": "Duplicate share",
        "low difficulty": "Low difficulty share",
    }

    def make_header(self):
        return self.random.randbytes(32)

    def make_job_id(self):
        return self.random.randbytes(6).hex()

    def template(self, miner):
        job = self.jobs[-1]
        self.note_sent(miner, job)
        target = (cuckoo.U64_MAX // job.difficulty).to_bytes(8, "little")
        template = {"job_id": job.id, "height": job.height, "blob": job.header.hex(),
                    "target": target.hex()}
        return {**template, "xn": miner.prefix.hex()} if miner.prefix else template

    def push(self, miner):
        if miner.login:
            miner.send({"jsonrpc": "2.0", "method": "job", "params": self.template(miner)})

    def receive(self, miner, request):
        require(isinstance(request, dict) and is_unsigned(request.get("id"), 63)
                and isinstance(request.get("params"), dict), f"not a request: {request}")
        method, params = request.get("method"), request["params"]
        require(method in ("login", "submit")
                or (method == "keepalived" and "keepalive" in self.extensions),
                f"a method that was not offered: {request}")
        require(method == "login" or (miner.login and params.get("id") == miner.login["session"]),
                f"not the id from this connection's login: {request}")
        result, complaint = getattr(self, f"on_{method}")(miner, params)
        if method != "submit" or self.answers_shares:
            miner.send({"id": request["id"], "jsonrpc": "2.0", "result": result,
                        "error": complaint and {"code": -1, "message": complaint}})

    def on_login(self, miner, params):
        require(all(isinstance(params.get(key), str) for key in ("login", "pass", "agent")),
                f"login needs three strings: {params}")
        miner.login = {**params, "session": self.random.randbytes(8).hex()}
        self.logins.append(params)
        result = {"id": miner.login["session"], "job": self.template(miner), "status": "OK"}
        return {**result, "extensions": self.extensions} if self.extensions else result, None

    def on_keepalived(self, miner, _):
        return {"status": "KEEPALIVED"}, None

    def on_submit(self, miner, params):
        require(isinstance(params.get("job_id"), str) and isinstance(params.get("nonce"), str)
                and re.fullmatch("[0-9a-f]{16}", params["nonce"])
                and isinstance(params.get("pow"), list)
                and all(is_unsigned(edge, 32) for edge in params["pow"]),
                f"submit has missing or mistyped members: {params}")
        require(params.get("result") == self.algorithm.proof_hash(params["pow"]).hex(),
                f"result is not the proof's hash: {params}")
        job = next((job for job in self.jobs if job.id == params["job_id"]), None)
        verdict = self.judge(miner, job, int(params["nonce"], 16), params["pow"])
        if verdict == "accepted":
            return self.success, None
        return None, self.refusals.get(verdict, "Invalid share")


class PlainTariPool(TariPool):
    """No `xn`, no keep-alives, and a bare `true` for success."""

    prefix_size = 0
    extensions = []
    success = True


class TerseTariPool(TariPool):
    """Sends `xn` and `target` with a connection's first job only, and goes on demanding them."""

    def template(self, miner):
        template = super().template(miner)
        if miner.jobs_sent > 1:
            del template["xn"], template["target"]
        return template


class ManyAlgorithmsPool(PlainTariPool):
    """As MoneroOcean: RandomX, unless the login names another algorithm and its speed."""

    def template(self, miner):
        if "c29" in miner.login.get("algo", []) and "c29" in miner.login.get("algo-perf", {}):
            return {**super().template(miner), "algo": "cuckaroo"}
        return {**super().template(miner), "algo": "rx/0", "blob": bytes(76).hex()}
