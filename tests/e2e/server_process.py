"""A running `qwick serve`, and the ways in which tests talk to it."""

import http.client
import json
import re
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from typing import Any, TypeVar
from unittest import mock

import openai
from built import IN_WINE
from program import CHECKPOINTS, PATIENCE, REPOSITORY, STOP_SIGNAL, Qwick, as_on_linux
from server_replies import Answer, read_stream, read_whole

T = TypeVar("T")

HYBRID = REPOSITORY / "tests/data/tiny-qwen3.5"
DENSE = CHECKPOINTS / "qwen3"
CHAT = "/v1/chat/completions"
LONG_CONTEXT = 65536


def user(text: object) -> dict[str, Any]:
    return {"role": "user", "content": text}


def system(text: object) -> dict[str, Any]:
    return {"role": "system", "content": text}


def assistant(text: object) -> dict[str, Any]:
    return {"role": "assistant", "content": text}


def ledger(lines: int, first: int = 0) -> str:
    return "\n".join(f"Crate {i} holds {i * 37 % 101} lanterns." for i in range(first, first + lines))


def eventually(condition: Callable[[], T]) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
    return result


def with_long_context(model: Path, folder: Path) -> Path:
    copy = Path(shutil.copytree(model, folder / model.name))
    config = copy / "config.json"
    config.write_text(re.sub(r'(?<="max_position_embeddings": )\d+', str(LONG_CONTEXT), config.read_text()))
    return copy


def encode_request(path: str, body: object, *headers: str, version: str = "1.1") -> bytes:
    data = b"" if body is None else json.dumps(body).encode()
    head = [f"{'GET' if body is None else 'POST'} {path} HTTP/{version}", "Host: localhost", *headers]
    return "\r\n".join([*head, f"Content-Length: {len(data)}", "", ""]).encode() + data


def read_until(connection: socket.socket, marker: bytes | None) -> bytes:
    """With no marker, until the server closes the connection."""
    data = b""
    while marker is None or marker not in data:
        if not (piece := connection.recv(1 << 16)):
            assert marker is None, data
            break
        data += piece
    return data


@dataclass
class Response:
    status: int
    headers: Message
    body: bytes

    def json(self) -> Any:
        return json.loads(self.body.decode())

    def error(self, status: int) -> openai.types.ErrorObject:
        assert self.status == status, self.body
        return openai.types.ErrorObject.model_validate(self.json()["error"], strict=True, extra="forbid")


class Server:
    def __init__(self, qwick: Qwick, *args: object, key: str | None = None, wait: bool = True, **options: Any) -> None:
        with tempfile.NamedTemporaryFile(dir=qwick.folder, suffix=".log", delete=False) as log:
            self._log = Path(log.name)
            threads = [] if "-t" in args else ["-t", 1]
            self.process = qwick.start("serve", *args, "--port", 0, *threads, stderr=log, **options)
        self.port = int(self.await_log(r"listening on http://127\.0\.0\.1:(\d+)")[1])
        self.key = key
        url = f"http://127.0.0.1:{self.port}/v1"
        transport = openai.DefaultHttpxClient(trust_env=False)
        self.client = openai.OpenAI(
            base_url=url, api_key=key or "any", max_retries=0, timeout=PATIENCE, http_client=transport
        )
        if wait:
            self.await_log("ready: ")

    @property
    def pid(self) -> object:
        """As the server knows it. Wine numbers its processes itself."""
        return mock.ANY if IN_WINE else self.process.pid

    @property
    def log(self) -> str:
        return as_on_linux(self._log.read_bytes())

    def await_log(self, pattern: str) -> re.Match[str]:
        eventually(lambda: self.process.poll() is not None or re.search(pattern, self.log))
        match = re.search(pattern, self.log)
        assert match, self.log
        return match

    def log_line(self, answer: Answer) -> str:
        return self.await_log(answer.id.split("-")[1] + ".*")[0]

    def stop(self) -> None:
        self.process.send_signal(STOP_SIGNAL)
        self.await_exit()

    def await_exit(self) -> None:
        try:
            assert self.process.wait(PATIENCE) == 0, self.log
        except subprocess.TimeoutExpired:
            raise AssertionError(self.log) from None

    def connect(self, data: bytes = b"") -> socket.socket:
        connection = socket.create_connection(("127.0.0.1", self.port), PATIENCE)
        connection.sendall(data)
        return connection

    def request(
        self, path: str, body: object = None, headers: dict[str, str] | None = None, method: str | None = None
    ) -> Response:
        """A POST if there is a body, which is sent as JSON unless it is bytes."""
        if headers is None:
            headers = {"Authorization": f"Bearer {self.key}"} if self.key else {}
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(method or ("GET" if body is None else "POST"), path, data, headers)
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())
        finally:
            connection.close()

    def ok(self, path: str, body: object = None) -> Any:
        response = self.request(path, body)
        assert response.status == 200, response.body
        return response.json()

    def choices(self, messages: str | list[dict[str, Any]], stream: bool = False, **fields: Any) -> list[Answer]:
        """Through the official client. Greedy, unless the fields say otherwise."""
        raw = self.client.chat.completions.with_raw_response.create(
            model="",
            messages=[user(messages)] if isinstance(messages, str) else messages,
            stream=stream,
            stream_options={"include_usage": True} if stream else openai.omit,
            extra_body={"temperature": 0, "return_token_ids": True} | fields,
        )
        text = raw.http_response.read().decode()
        return read_stream(text) if stream else read_whole(text)

    def chat(self, messages: str | list[dict[str, Any]], **fields: Any) -> Answer:
        [answer] = self.choices(messages, **fields)
        return answer

    def tokens(self, text: str) -> list[int]:
        return self.ok("/tokenize", {"prompt": text})["tokens"]

    def metric(self, name: str, label: str = "") -> float:
        """The sum of the samples that have the label."""
        text = self.request("/metrics").body.decode()
        samples = re.findall(rf"^{name}\{{(.*)\}} (\S+)$", text, re.MULTILINE)
        assert samples, text
        return sum(float(value) for labels, value in samples if label in labels)

    def await_idle(self) -> None:
        busy = ["qwick:requests_under_way", "vllm:num_requests_running", "vllm:num_requests_waiting"]
        eventually(lambda: not any(self.metric(name) for name in [*busy, "qwick:reading_ahead"]))


Serve = Callable[..., Server]
