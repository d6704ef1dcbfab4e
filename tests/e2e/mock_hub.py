"""The part of the Hugging Face hub that qwick uses, on loopback, with faults on demand."""

import hashlib
import json
import mmap
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, unquote, urlsplit

PAGE_SIZE = 3  # small, so that every listing takes several pages


def is_lfs(name: str) -> bool:
    return name.endswith((".safetensors", ".gguf"))


def blob_id(data: bytes) -> str:
    return hashlib.sha1(b"blob %d\0" % len(data) + data).hexdigest()


def tree_entry(name: str, data: bytes) -> dict[str, object]:
    entry = {"type": "file", "path": name, "size": len(data)}
    if is_lfs(name):
        return entry | {"oid": blob_id(b"pointer"), "lfs": {"oid": hashlib.sha256(data).hexdigest()}}
    return entry | {"oid": blob_id(data)}


@dataclass
class Fault:
    """What goes wrong in one response for a weights file."""

    status: int | None = None
    drop_at: float | None = None  # a share of the file
    stall_at: float | None = None  # likewise; the stall lasts until the client leaves
    ignore_range: bool = False
    flip_bit: bool = False
    prefix: bytes = b""


@dataclass
class Request:
    path: str
    authorization: str | None


class MockHub(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.heads: dict[str, str] = {}
        self.commits: dict[str, dict[str, bytes]] = {}
        self.refusals: dict[str, tuple[int, str]] = {}
        self.faults: list[Fault] = []
        self.redirect_to: str | None = None  # where weights are served from
        self.next_page_at = self.url
        self.requests: list[Request] = []
        self.weight_bytes_sent = 0

    def __enter__(self) -> "MockHub":
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.shutdown()
        self.server_close()

    def publish(self, repository: str, files: dict[str, bytes]) -> str:
        commit = blob_id(repr([tree_entry(*file) for file in files.items()]).encode())
        self.heads[repository] = commit
        self.commits[commit] = dict(files)
        return commit

    def downloads(self) -> list[str]:
        return [request.path.split("/", 5)[5] for request in self.requests if "/resolve/" in request.path]


def read_folder(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in sorted(folder.iterdir())}


def map_folder(folder: Path) -> dict[str, mmap.mmap]:
    """As read_folder, for files too large to hold in memory."""
    files = {}
    for path in sorted(folder.iterdir()):
        with path.open("rb") as file:
            files[path.name] = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    return files


class Handler(BaseHTTPRequestHandler):
    server: MockHub

    def log_message(self, format: str, *args: object) -> None:
        pass

    def do_GET(self) -> None:
        hub = self.server
        url = urlsplit(self.path)
        path = unquote(url.path)
        hub.requests.append(Request(path, self.headers["Authorization"]))
        owner, name, action, revision, *file = path.removeprefix("/api/models").split("/")[1:]
        repository = f"{owner}/{name}"
        if repository in hub.refusals:
            status, reason = hub.refusals[repository]
            self.reply(status, json.dumps({"error": reason}).encode())
        elif repository not in hub.heads:
            self.reply(404, b'{"error": "Repository not found"}')
        elif action == "revision":
            self.reply(200, json.dumps({"sha": hub.heads[repository]}).encode())
        elif action == "tree":
            self.send_page(url.path, hub.commits[revision], int(parse_qs(url.query).get("cursor", ["0"])[0]))
        elif not is_lfs(path):
            self.reply(200, hub.commits[revision]["/".join(file)])
        elif hub.redirect_to:
            self.reply(302, b"Moved", {"Location": hub.redirect_to + url.path})
        else:
            self.send_weights(hub.commits[revision]["/".join(file)], hub.faults.pop(0) if hub.faults else Fault())

    def reply(self, status: int, body: bytes, headers: dict[str, str] | None = None) -> None:
        self.send_response(status)
        for name, value in ({"Content-Length": str(len(body))} | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def send_page(self, path: str, files: dict[str, bytes], first: int) -> None:
        names = [None, *files]
        end = first + PAGE_SIZE
        link = {"Link": f'<{self.server.next_page_at}{path}?recursive=true&cursor={end}>; rel="next"'}
        directory = {"type": "directory", "path": "onnx", "size": 0}
        entries = [tree_entry(name, files[name]) if name else directory for name in names[first:end]]
        self.reply(200, json.dumps(entries).encode(), link if end < len(names) else None)

    def send_weights(self, data: bytes, fault: Fault) -> None:
        if fault.status:
            self.reply(fault.status, b"<html>Something went wrong</html>")
            return
        if fault.prefix or fault.flip_bit:
            data = fault.prefix + data[:-1] + bytes([data[-1] ^ fault.flip_bit])
        wanted = None if fault.ignore_range else self.headers["Range"]
        start = int(wanted.removeprefix("bytes=").rstrip("-")) if wanted else 0
        end = int(len(data) * (fault.drop_at or fault.stall_at or 1))
        headers = {"Content-Length": str(len(data) - start)}
        if wanted:
            headers["Content-Range"] = f"bytes {start}-{len(data) - 1}/{len(data)}"
        self.server.weight_bytes_sent += end - start
        try:
            self.reply(206 if wanted else 200, memoryview(data)[start:end], headers)
            if fault.stall_at:
                self.rfile.read()
        except ConnectionError:
            pass  # some tests make the client give up
