"""Servers on the loopback address that speak OpenAI's chat protocol."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def completion(text, finish="stop"):
    choice = {"index": 0, "message": {"role": "assistant", "content": text}}
    return 200, {"object": "chat.completion", "choices": [choice | {"finish_reason": finish}]}


@contextmanager
def serving(answer):
    """`answer` takes a request's body, and gives a status and a body. It can be replaced."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            server.asked.append({**body, "headers": dict(self.headers), "path": self.path})
            status, reply = server.answer(body)
            with suppress(OSError):  # the client has given up
                self.send_response(status)
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.answer, server.asked = answer, []
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
