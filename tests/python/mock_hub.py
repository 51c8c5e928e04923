"""A hub of one's own on the loopback interface, for the failures that the real one cannot be made to show."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

COMMIT = "c0ffee" + "0" * 34
TOKEN = "hf_made_up"


class MockHub(ThreadingHTTPServer):
    """Serves `files` as me/model, me/gated (to the holder of TOKEN), me/slow and me/stalled (no weights ever come)."""

    def __init__(self, files: dict[str, bytes]):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.files = files
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.requests: list[str] = []
        self.stalling = threading.Event()
        self.closed = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self.closed.set()
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        path = urlsplit(self.path).path
        hub.requests.append(f"{self.command} {path}")
        parts = path.removeprefix("/api/models").split("/", 5)[1:]
        owner, name, action, revision, file = parts + [""] * (5 - len(parts))
        if owner != "me":
            self.answer(401, {"X-Error-Code": "RepoNotFound"})
        elif revision not in ("", "main", COMMIT):
            self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        elif action == "tree":
            entries = [{"type": "file", "path": n, "size": len(b), "oid": _oid(b)} for n, b in hub.files.items()]
            self.answer(200, body=json.dumps(entries).encode())
        elif action != "resolve":
            about = {"id": f"me/{name}", "sha": COMMIT, "siblings": [{"rfilename": n} for n in hub.files]}
            self.answer(200, body=json.dumps(about).encode())
        elif name == "gated" and self.headers["Authorization"] != f"Bearer {TOKEN}":
            self.answer(401, {"X-Error-Code": "GatedRepo"})
        elif (name, file, self.command) == ("stalled", "model.safetensors", "GET"):
            hub.stalling.set()
            hub.closed.wait()
        else:
            if (name, file) == ("slow", "model.safetensors"):
                hub.closed.wait(0.4)
            self.answer(200, {"X-Repo-Commit": COMMIT, "ETag": _oid(hub.files[file])}, hub.files[file])

    do_HEAD = do_GET

    def answer(self, status, headers=None, body=b""):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *_):
        pass


def _oid(contents):
    return hashlib.sha1(contents).hexdigest()
