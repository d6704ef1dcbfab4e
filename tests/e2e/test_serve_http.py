"""The transport: HTTP's corners, and clients that are slow, idle or too many."""

import contextlib
import json
import re
import resource
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from program import Qwick, not_in_wine
from server_process import CHAT, HYBRID, Serve, Server, encode_request, eventually, read_until, user

HELLO = {"messages": [user("Ann has figs.")], "temperature": 0}
POST = f"POST {CHAT} HTTP/1.1\r\nHost: localhost\r\n".encode()
CLOSE = "Connection: close"


def statuses(data: bytes) -> list[int]:
    return [int(status) for status in re.findall(rb"HTTP/1\.1 (\d+)", data)]


def exchange(server: Server, data: bytes) -> bytes:
    with server.connect(data) as connection:
        return read_until(connection, None)


def test_pipelined_requests_are_answered_in_order(server: Server) -> None:
    large = HELLO | {"metadata": "x" * 100_000}
    requests = [encode_request(CHAT, HELLO | {"stream": True}), b"\r\n", encode_request(CHAT, {})]
    data = exchange(server, b"".join([*requests, encode_request(CHAT, large), encode_request("/health", None, CLOSE)]))
    assert statuses(data) == [200, 400, 200, 200]
    assert data.index(b"[DONE]") < data.index(b"messages is required") < data.index(b"Noted.") < data.index(b'"pid"')


def test_a_chunked_body_may_wait_for_continue_and_trickle_in(server: Server) -> None:
    body = json.dumps(HELLO).encode()
    chunks = b"".join(b"%x;note\r\n%s\r\n" % (len(part), part) for part in (body[:9], body[9:])) + b"0\r\n\r\n"
    with server.connect(POST + b"Transfer-Encoding: chunked\r\nExpect: 100-continue\r\n\r\n") as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        assert statuses(read_until(connection, b"\r\n\r\n")) == [100]
        for byte in chunks:
            connection.sendall(bytes([byte]))
        assert statuses(read_until(connection, b"Noted.")) == [200]


def test_an_old_client_gets_a_stream_without_chunks(server: Server) -> None:
    data = exchange(server, encode_request(CHAT, HELLO | {"stream": True}, "Connection: keep-alive", version="1.0"))
    head, body = data.split(b"\r\n\r\n")
    assert b"chunked" not in head and body.startswith(b"data: {") and body.endswith(b"data: [DONE]\n\n")


def test_head_has_the_length_and_no_body(server: Server) -> None:
    data = exchange(server, b"HEAD /health HTTP/1.0\r\n\r\n")
    assert data.endswith(b"\r\n\r\n") and f"Length: {len(server.request('/health').body)}\r\n".encode() in data


def test_wrong_routes_and_methods(server: Server) -> None:
    assert server.request("/v2/chat/completions", HELLO).error(404).code == "not_found"
    response = server.request(CHAT)
    assert response.error(405) and response.headers["Allow"] == "POST"


@pytest.mark.parametrize(
    "data, status",
    [
        (b"\x16\x03\x01\x02\x00", 400),
        (b"GET /health HTTP/1.1\n\n", 400),
        (b"GET /health HTTP/1.1\r\n\r\n", 400),
        (POST + b"Content-Length: -1\r\n\r\n", 400),
        (POST + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n{}", 400),
        (POST + b"Transfer-Encoding: chunked\r\n\r\nzz\r\n", 400),
        (POST + b"Content-Encoding: gzip\r\nContent-Length: 2\r\n\r\n{}", 415),
        (POST + b"Cookie: " + b"a" * 20_000, 431),
        (POST + b"A: b\r\n" * 200 + b"\r\n", 431),
        (POST + b"Content-Length: 99999999999\r\nExpect: 100-continue\r\n\r\n", 413),
    ],
    ids=range(10),
)
def test_what_is_not_sound_http_is_refused(server: Server, data: bytes, status: int) -> None:
    assert statuses(exchange(server, data)) == [status]
    assert server.request("/health").status == 200


def test_a_client_that_sends_all_of_a_large_body_still_reads_the_refusal(serve: Serve) -> None:
    server = serve(HYBRID, "--max-body-size", "64K")
    assert "64" in server.request(CHAT, b" " * (8 << 20)).error(413).message
    assert statuses(exchange(server, POST + b"Transfer-Encoding: chunked\r\n\r\nfffff\r\n" + b" " * 100_000)) == [413]
    assert server.request(CHAT, json.dumps(HELLO).encode().ljust(64 << 10)).status == 200


def test_bodies_and_replies_share_a_bounded_memory(serve: Serve) -> None:
    server = serve(HYBRID, "--max-body-size", "1M")
    almost_all = POST + b"Content-Length: 1048576\r\n\r\n" + b" " * 1_040_000
    with contextlib.ExitStack() as stack:
        for _ in range(10):
            stack.enter_context(server.connect(almost_all))
        eventually(lambda: server.metric("qwick:request_memory_bytes") >= 10 * 1_040_000)
        busy = server.request(CHAT, b" " * 500_000)
        assert busy.error(429).code == "server_busy" and busy.headers["Retry-After"]
    eventually(lambda: server.metric("qwick:request_memory_bytes") == 0)

    greedy = HELLO | {"n": 16, "logprobs": True, "top_logprobs": 20, "ignore_eos": True}
    assert server.request(CHAT, greedy).error(413).code == "reply_too_large"
    server.await_idle()
    assert server.chat("Ann has figs.").text == "Noted."


def test_replies_under_way_do_not_fail_each_other_for_memory(serve: Serve) -> None:
    """The text of each response takes a quarter of the memory for requests."""
    server = serve(HYBRID, "--max-body-size", "1M")
    long = HELLO | {"logprobs": True, "top_logprobs": 20, "ignore_eos": True, "max_tokens": 500}
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda _: server.request(CHAT, long).status, range(8))) == [200] * 8


def test_slow_and_idle_clients_are_timed_out(serve: Serve) -> None:
    server = serve(HYBRID, "--client-timeout", 0.3)
    with server.connect() as idle, server.connect(POST) as in_head:
        with server.connect(POST + b"Content-Length: 9\r\n\r\n{") as in_body:
            assert [statuses(read_until(each, None)) for each in (idle, in_head, in_body)] == [[], [408], [408]]


def test_a_client_that_stops_reading_is_dropped(serve: Serve) -> None:
    server = serve(HYBRID, "--client-timeout", 0.3, "--max-body-size", "16M")
    flood = HELLO | {"n": 16, "stream": True, "logprobs": True, "top_logprobs": 20, "ignore_eos": True}
    with server.connect(encode_request(CHAT, flood)):
        server.await_log("499.*client_left")
        server.await_idle()
        eventually(lambda: server.metric("qwick:request_memory_bytes") == 0)


@pytest.mark.parametrize(
    "limit", ["none", "connections", pytest.param("descriptors", marks=not_in_wine("Windows has no such limit"))]
)
def test_idle_and_slow_connections_do_not_keep_out_a_real_one(serve: Serve, limit: str) -> None:
    server = serve(HYBRID, "--client-timeout", 3600, *(["--max-connections", 20] if limit == "connections" else []))
    if limit == "descriptors":
        resource.prlimit(server.process.pid, resource.RLIMIT_NOFILE, (64, 64))
    with contextlib.ExitStack() as stack:
        starts = [b"", b"POST /v1", POST + b"Content-Length: 200000\r\n\r\n{"]
        crowd = [stack.enter_context(server.connect(starts[i % 3])) for i in range(200)]
        assert server.chat("Ann has figs.").text == "Noted."
        if limit == "none":
            crowd[0].sendall(encode_request("/health", None))
            assert statuses(read_until(crowd[0], b'"pid"')) == [200]
        else:
            assert read_until(crowd[0], None) == b""


def test_a_port_that_is_taken_is_named(qwick: Qwick, server: Server) -> None:
    assert f"127.0.0.1:{server.port}" in qwick.error("serve", HYBRID, "--port", server.port, status=8)
