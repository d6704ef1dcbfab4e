"""One client can neither learn of another's prompts, nor hold it up."""

import base64
import io
import json
import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from PIL import Image
from program import PATIENCE, STOP_SIGNAL
from server_process import CHAT, HYBRID, encode_request, eventually, ledger, read_until, user

TEXT = ledger(12)
REQUESTS = {
    CHAT: {"messages": [user(TEXT)], "max_tokens": 1},
    "/v1/completions": {"prompt": TEXT, "max_tokens": 1},
    "/v1/responses": {"input": TEXT, "max_output_tokens": 1},
    "/v1/messages": {"messages": [user(TEXT)], "max_tokens": 1},
    "/api/chat": {"messages": [user(TEXT)], "stream": False, "options": {"num_predict": 1}},
    "/api/generate": {"prompt": TEXT, "stream": False, "options": {"num_predict": 1}},
    "/chat": {"msg": TEXT, "max_length": 1},
    "/generate": {"text": TEXT, "max_length": 1},
}


def is_cached(server, route, key=None, **fields):
    server.await_idle()
    before = server.metric("vllm:prefix_cache_hits_total")
    response = server.request(route, REQUESTS[route] | fields, {"X-Api-Key": key} if key else None)
    assert response.status == 200 and "X-Qwick-Warning" not in response.headers, response.body
    hits = server.metric("vllm:prefix_cache_hits_total") - before
    assert hits == 0 or hits > 100
    return hits > 0


@pytest.mark.parametrize("route", REQUESTS)
def test_each_salt_and_each_key_has_a_cache_of_its_own(serve, route):
    server = serve(HYBRID, "--api-key", "ann", "bob", key="ann")
    salts = ["one", "two", None, "one", "two", None]
    assert [is_cached(server, route, cache_salt=salt) for salt in salts] == [False] * 3 + [True] * 3
    assert [is_cached(server, route, "bob", cache_salt=salt) for salt in (None, "one", None)] == [False, False, True]


def test_the_caches_stay_apart_on_disk(serve, tmp_path):
    options = [HYBRID, "--cache-dir", tmp_path / "cache"]
    first = serve(*options)
    is_cached(first, CHAT, cache_salt="one")
    first.stop()
    second = serve(*options)
    assert [is_cached(second, CHAT, cache_salt=salt) for salt in (None, "two", "one")] == [False, False, True]


def test_a_conversation_of_chat_belongs_to_its_key(serve):
    server = serve(HYBRID, "--api-key", "ann", "bob")

    def say(key, text):
        return server.request("/chat", {"msg": text, "session": "1"}, {"X-Api-Key": key}).json()["reply"]

    say("ann", "Ann has figs.")
    say("bob", "Ann has plums.")
    assert "figs" in say("ann", "What does Ann have?")


def picture(side):
    file = io.BytesIO()
    Image.new("1", (side, side)).save(file, "PNG")
    return {"type": "image_url", "image_url": {"url": "data:;base64," + base64.b64encode(file.getvalue()).decode()}}


def test_a_picture_is_encoded_anew_for_another_salt(serve):
    server = serve(HYBRID)
    for salt in ("one", "two"):
        server.chat([user([picture(64)])], max_tokens=1, cache_salt=salt)
    assert server.metric("qwick:encoded_pictures_total") == 2


def test_a_small_picture_does_not_wait_for_all_of_others_large_ones(serve):
    server = serve(HYBRID, "--max-pixels", "64x64")
    request = encode_request(CHAT, {"messages": [user([picture(16000)] * 20)], "max_tokens": 1})
    hogs = [server.connect(request) for _ in range(3)]
    eventually(lambda: server.metric("qwick:requests_under_way") == 3)
    server.chat([user([picture(64)])], max_tokens=1)
    assert server.metric("qwick:requests_under_way") == 3
    for hog in hogs:
        hog.close()


def test_one_request_with_many_endless_choices_does_not_hold_up_another(serve, slow_model):
    server = serve(*slow_model, "--max-num-seqs", 2)
    with server.connect(encode_request(CHAT, {"messages": [user("Hi")], "n": 50, "ignore_eos": True})):
        eventually(lambda: server.metric("vllm:num_requests_running") == 2)
        assert server.chat("Ann has figs.").text == "Noted."


def test_one_request_cannot_take_all_the_memory_for_requests(serve, slow_model):
    server = serve(*slow_model, "--max-body-size", "1M")
    limit = 8 << 20

    def request(prompts):
        return {"prompt": ["~" * 2000] * prompts, "ignore_eos": True, "max_tokens": 10000, "stream": True}

    most = next(n for n in range(210, 100, -1) if is_accepted(server, request(n)))
    server.await_idle()
    with server.connect(encode_request("/v1/completions", request(most))) as hog:
        read_until(hog, b"200 OK")
        assert server.metric("qwick:request_memory_bytes") > limit - (64 << 10)
        assert server.request("/tokenize", {"prompt": "word " * 40000}).status == 200


def is_accepted(server, body):
    with server.connect(encode_request("/v1/completions", body)) as connection:
        return b" 200 " in read_until(connection, b"\r\n")


def test_a_log_that_nobody_reads_holds_up_neither_requests_nor_the_exit(qwick):
    process = qwick.start("serve", HYBRID, "--port", 0, "-t", 1, stderr=subprocess.PIPE, pipesize=4096)
    port = int(re.search(rb"127\.0\.0\.1:(\d+)", process.stderr.readline())[1])

    def ask(path, body=None):
        with socket.create_connection(("127.0.0.1", port), PATIENCE) as connection:
            connection.sendall(encode_request(path, body, "Connection: close"))
            return read_until(connection, None)

    eventually(lambda: b" 200 " in ask("/health"))
    # Each gets a long line, which names the unknown fields.
    body = {"prompt": "Hi"} | {f"{'unknown_' * 4}{i}": 1 for i in range(8)}
    with ThreadPoolExecutor(2) as pool:
        responses = list(pool.map(lambda _: ask("/tokenize", body), range(2000)))
    assert all(json.loads(response.split(b"\r\n\r\n")[1])["count"] for response in responses)
    assert float(re.search(rb"\nqwick:dropped_log_lines_total\S* (\S+)", ask("/metrics"))[1]) > 0
    process.send_signal(STOP_SIGNAL)
    assert process.wait(PATIENCE) == 0
