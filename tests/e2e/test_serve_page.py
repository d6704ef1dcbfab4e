"""The chat page's files, and the parts of the API that are there for such pages. page/ has the page itself."""

import json
import re
from pathlib import Path

import pytest
from program import REPOSITORY
from server_process import CHAT, DENSE, HYBRID, Serve, Server, encode_request, ledger, read_until, user

WEB = REPOSITORY / "web"


def chunks_of(server: Server, path: str, body: dict[str, object]) -> list[dict]:
    text = server.request(path, body | {"stream": True}).body.decode()
    return [json.loads(data) for data in re.findall(r"^data: (\{.*)$", text, re.MULTILINE)]


def test_the_files_are_in_the_program_and_need_no_key(serve: Serve) -> None:
    server = serve(HYBRID, "--api-key", "sk-quillfern")
    files = {f"/web/{path.relative_to(WEB)}": path for path in WEB.rglob("*") if path.suffix in (".js", ".css", ".svg")}
    for address, path in (files | {"/": WEB / "index.html"}).items():
        response = server.request(address)
        assert (response.status, response.body) == (200, path.read_bytes())
        policy = response.headers["Content-Security-Policy"]
        assert "default-src 'none'" in policy and not re.search(r"unsafe|\*|http", policy)
    for address in ("/web/absent.js", "/web/../CMakeLists.txt", "/web/deno.json"):
        assert server.request(address).error(404).code == "not_found"
    assert server.request("/", headers={"Host": "evil.example"}).status == 403


def test_a_file_that_the_browser_has_is_not_sent_again(server: Server) -> None:
    path = "/web/lib/katex.js"
    whole = server.request(path)
    assert server.request(path, headers={"If-None-Match": server.request("/").headers["ETag"]}).body == whole.body
    known = encode_request(path, None, f"If-None-Match: W/{whole.headers['ETag']}")
    head = encode_request(path, None).replace(b"GET", b"HEAD")
    with server.connect(known + head + encode_request(path, None, "Connection: close")) as connection:
        *heads, body = read_until(connection, None).split(b"\r\n\r\n", 3)
    assert [each.split()[1] for each in heads] == [b"304", b"200", b"200"] and body == whole.body


@pytest.mark.parametrize(
    ("arguments", "thinking"),
    [
        ([HYBRID, "--think"], "on"),
        ([HYBRID, "--no-think"], "off"),
        ([HYBRID, "--chat-template", "{{ messages[0].content }}<|im_start|>assistant\n<think>\n"], "always"),
        ([DENSE, "--chat-template", "{{ messages[0].content }}"], "never"),
    ],
)
def test_the_model_card_says_what_a_client_may_offer(serve: Serve, arguments: list[object], thinking: str) -> None:
    [card] = serve(*arguments, "--max-body-size", "1MiB", "--max-pixels", 320 * 320).ok("/v1/models")["data"]
    pixels = 320 * 320 if arguments[0] == HYBRID else 0
    assert (card["thinking"], card["max_pixels"], card["max_body_size"]) == (thinking, pixels, 1 << 20)


@pytest.mark.parametrize("path", [CHAT, "/v1/completions"])
def test_progress_and_timings_come_when_asked_for(serve: Serve, long_model: Path, path: str) -> None:
    server = serve(long_model)

    def body(lines: int) -> dict[str, object]:
        prompt = {"messages": [user(ledger(lines))]} if path == CHAT else {"prompt": ledger(lines)}
        return prompt | {"max_tokens": 4, "ignore_eos": True}

    assert not any(chunk.keys() & {"timings", "prompt_progress"} for chunk in chunks_of(server, path, body(40)))
    asked = {"return_progress": True, "timings_per_token": True}
    *chunks, last = chunks_of(server, path, body(80) | asked | {"stream_options": {"include_usage": True}})
    total, cached = last["usage"]["prompt_tokens"], last["usage"]["prompt_tokens_details"]["cached_tokens"]
    progress = [chunk["prompt_progress"] for chunk in chunks if "prompt_progress" in chunk]
    processed = [each["processed"] for each in progress]
    assert {(each["total"], each["cache"]) for each in progress} == {(total, cached)}
    assert processed == sorted(set(processed)) and 0 < cached <= processed[0] and processed[-1] == total

    timings = chunks[-1]["timings"]
    assert (timings["cache_n"], timings["prompt_n"], timings["predicted_n"]) == (cached, total - cached, 4)
    assert timings["prompt_per_second"] == pytest.approx(1000 * timings["prompt_n"] / timings["prompt_ms"])
    assert timings["predicted_per_second"] == pytest.approx(1000 * 3 / timings["predicted_ms"])
    assert server.ok(path, body(80) | asked)["timings"]["predicted_n"] == 4
