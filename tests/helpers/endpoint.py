"""A language model's endpoint on loopback, in Anthropic's and OpenAI's forms."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEY = "key-that-must-stay-secret"


def good_lines(question, number):
    name = re.search(r'says "(.*)", and has', question)[1]
    return "\n".join(f"{i + 1}. A {name} in place {number}-{i}." for i in range(8))


class Endpoint(ThreadingHTTPServer):
    """`script` says how the next requests are answered; after it, they are answered well."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script, self.keys, self.lock = [], [], threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        key = self.headers["x-api-key"] or self.headers["authorization"].removeprefix("Bearer ")
        with self.server.lock:
            self.server.keys.append(key)
            number = len(self.server.keys)
            action = self.server.script.pop(0) if self.server.script else "good"
        lines = good_lines(request["messages"][-1]["content"], number)
        status, body = {
            "good": (200, self._reply(lines)),
            "cut short": (200, self._reply(lines[: lines.index("\n") + 21], cut=True)),
            "empty": (200, self._reply("")),
            "null": (200, self._reply(None)),
            "other shape": (200, '{"choices": [], "content": 3}'),
            "not json": (200, "<html>Bad gateway"),
            "decline": (400, '{"error": {"message": "Content policy"}}'),
            "limit": (429, '{"error": {"message": "Slow down"}}'),
            "refuse": (401, json.dumps({"error": {"message": f"Wrong key {key}"}})),
        }[action]
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("retry-after-ms", "5")
        self.end_headers()
        self.wfile.write(body.encode())

    def _reply(self, text, cut=False):
        if self.path.endswith("/messages"):
            reason = "max_tokens" if cut else "end_turn"
            return json.dumps({"content": [{"type": "text", "text": text}], "stop_reason": reason})
        choice = {"message": {"content": text}, "finish_reason": "length" if cut else "stop"}
        return json.dumps({"choices": [choice]})

    def log_message(self, *arguments):
        pass
