"""A receiver of alerts, whose URL is full of a secret."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from harness import DEADLINE, wait_until

SECRET = "hunter2"


class Webhook(ThreadingHTTPServer):
    def __init__(self, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.url = f"http://user:{SECRET}@127.0.0.1:{port}/{SECRET}?key={SECRET}"
        self.status = 200
        self.answering = threading.Event()
        self.answering.set()
        self.tries, self.taken = [], []
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def close(self):
        self.answering.set()
        self.shutdown()
        self.server_close()

    def received(self, condition, state):
        return [each for each in self.taken
                if (each["condition"], each["state"]) == (condition, state)]

    def news(self):
        """Without the ledger's, which a busy machine's disk may add."""
        return [each for each in self.taken if each["condition"] != "ledger_failing"]

    def wait_for(self, condition, state):
        """The one message of its kind."""
        __tracebackhide__ = True
        message, = wait_until(lambda: self.received(condition, state), f"{condition} {state}")
        return message


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        assert self.path == f"/{SECRET}?key={SECRET}"
        assert self.headers["Content-Type"] == "application/json"
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        # Discord refuses a message without such a text.
        status = self.server.status if 0 < len(message.get("content", "")) <= 2000 else 400
        self.server.tries.append(message)
        if not self.server.answering.is_set():
            self.server.answering.wait(DEADLINE)
            return
        if status == 200:
            self.server.taken.append(message)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(self.path.encode())

    def log_message(self, *_):
        pass
