"""A Hugging Face hub on loopback, which serves files from memory or from folders."""

import hashlib
import json
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit


@cache
def _sha256(content):
    if isinstance(content, bytes):
        return hashlib.sha256(content).hexdigest()
    with content.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _size(content):
    return len(content) if isinstance(content, bytes) else content.stat().st_size


def files_in(folder):
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path for path in paths}


class Hub(ThreadingHTTPServer):
    """`repositories` has each one's files by name, as bytes or paths."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories, self.gated, self.dropped, self.sent = {}, set(), set(), []
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = unquote(urlsplit(self.path).path).removeprefix("/api/models").split("/")[1:]
        name, action, file = "/".join(path[:2]), "".join(path[2:3]), "/".join(path[4:])
        if (files := self.server.repositories.get(name)) is None:
            return self._answer(401, {"X-Error-Code": "RepoNotFound"})
        commit = _sha256(repr(sorted((n, _sha256(c)) for n, c in files.items())).encode())[:40]
        if action == "tree":
            entry = {"type": "file", "oid": commit}
            tree = [entry | {"path": n, "size": _size(c)} for n, c in files.items()]
            return self._answer(200, {}, json.dumps(tree).encode())
        if action != "resolve":
            card = {"id": name, "sha": commit, "siblings": [{"rfilename": n} for n in files]}
            return self._answer(200, {}, json.dumps(card).encode())
        if name in self.server.gated:
            return self._answer(401, {"X-Error-Code": "GatedRepo"})
        headers = {"X-Repo-Commit": commit, "ETag": f'"{_sha256(files[file])}"'}
        if self.command == "GET":
            self.server.sent.append(f"{name}/{file}")
        self._answer(200, headers, files[file], is_dropped=file in self.server.dropped)

    do_HEAD = do_GET

    def _answer(self, status, headers, content=b"", is_dropped=False):
        self.send_response(status)
        for header, value in (headers | {"Content-Length": str(_size(content))}).items():
            self.send_header(header, value)
        self.end_headers()
        if self.command == "GET" and not is_dropped:
            self.wfile.write(content if isinstance(content, bytes) else content.read_bytes())

    def log_message(self, *arguments):
        """Quiet."""
