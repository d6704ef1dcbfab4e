"""chat, run and bench with --url: against our own server, and against a mock that answers as others do."""

import http.server
import json
import re
import socket
import threading

import pytest
from drawing import plain, saved
from program import not_in_wine
from server_process import HYBRID, ledger
from terminal import Terminal

GREEDY = ("--temperature", 0)


@pytest.fixture
def url(server):
    return f"http://127.0.0.1:{server.port}"


@pytest.mark.parametrize("form", ["{}", "{}/", "{}/v1", "{}/v1/chat/completions"])
def test_run_takes_the_address_in_any_form_and_finds_the_model(qwick, url, form):
    address = form.format(url).removeprefix("http://" if form == "{}" else "")
    result = qwick("run", "--url", address, "Copy: owl cat yak bee.", *GREEDY)
    assert result.stdout == "Here: owl cat yak bee.\n"
    assert re.search(r"prefill: [1-9]\d* tokens .* decode: [1-9]", result.stderr)


@pytest.mark.parametrize(
    "arguments",
    [
        ["What is the largest of 3 8 1 5?", "--think", "--system", "You are a helpful assistant."],
        ["Ann has", "--raw", "--max-tokens", 9, "--ignore-eos"],
        ["Hello", "--temperature", 3, "--seed", 5, "--top-k", 40, "--top-p", 0.9, "--repetition-penalty", 1.3],
        ["Copy: owl cat yak bee.", "--stop", " yak"],
        ["Look: <img>red.png</img>What colour is this?"],
    ],
)
def test_a_reply_is_the_one_that_a_local_model_gives(qwick, url, arguments):
    (qwick.folder / "red.png").write_bytes(saved(plain("red")))
    [local], [remote] = qwick.answers(HYBRID, *arguments), qwick.answers("tiny", *arguments, "--url", url)
    for field in ("text", "reasoning", "prompt_token_ids", "token_ids", "finish_reason"):
        assert remote[field] == local[field]


def test_a_lone_word_that_names_the_model_leaves_the_prompt_to_standard_input(qwick, url):
    assert qwick("run", "--url", url, "tiny", *GREEDY, input="Ann has figs.").stdout == "Noted.\n"


def test_a_raw_prompt_gets_the_room_that_is_left(qwick, url):
    [answer] = qwick.answers(ledger(100), "--raw", "--ignore-eos", "--url", url)
    assert len(answer["prompt_token_ids"]) + len(answer["token_ids"]) == 2048


def test_chat_remembers_and_outlives_a_failed_turn(qwick, url):
    too_long = ledger(400).replace("\n", " ")
    result = qwick(
        "chat", "--url", url, *GREEDY, input=f"Ann has figs.\n{too_long}\nWhat does Ann have?\n/stats\n", status=6
    )
    assert result.stdout == "Noted.\nAnn has figs.\n"
    assert f"tiny on {url}, context of 2048" in result.stderr
    assert re.search(r"\([1-9]\d* cached\)", result.stderr)


@not_in_wine("wine draws the console anew, and windows/test_console.py is its counterpart")
def test_ctrl_c_stops_the_reply_on_the_server_too(qwick, serve, slow_model):
    server = serve(*slow_model)
    terminal = Terminal(qwick, "chat", "--url", f"127.0.0.1:{server.port}", "--ignore-eos", *GREEDY)
    terminal.expect_prompt()
    terminal.type("Ann has figs.\r")
    terminal.expect("Noted")
    terminal.type("\x03")
    terminal.expect("Stopped.")
    server.await_log(" 499 ")


def test_failures_name_their_cause(qwick, serve, url):
    locked = f"127.0.0.1:{serve(HYBRID, '--api-key', 'secret').port}"
    assert "--api-key" in qwick.error("run", "--url", locked, "Hi", status=10)
    assert qwick("run", "--url", locked, "Ann has figs.", *GREEDY, env={"QWICK_API_KEY": "secret"}).stdout == "Noted.\n"
    assert '"tiny"' in qwick.error("run", "other", "Hi", "--url", url, status=3)
    assert "--quant" in qwick.error("run", "Hi", "--url", url, "--quant", "q8", status=2)
    assert "--threads" in qwick.error("bench", "-t", 2, "--url", url, status=2)
    assert "--url" in qwick.error("run", "Hi", "--url", "ftp://127.0.0.1", status=2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{deaf.getsockname()[1]}"
        error = qwick.error("run", "Hi", "--url", f"http://ann:password@{address}", status=9)
    assert f"cannot reach http://{address}" in error and "password" not in error


def test_bench_reports_first_token_and_throughput_at_each_concurrency(qwick, url, server):
    before = server.metric("vllm:generation_tokens_total")
    arguments = ("bench", "--url", url, "-p", 64, "-n", 8, "--concurrency", "1,4", "-rep", 2)
    rows = json.loads(qwick(*arguments, "--json").stdout)
    assert [(row["test"], row["concurrency"], row["requests"]) for row in rows] == [
        ("pp64+tg8", 1, 2),
        ("pp64+tg8", 4, 8),
    ]
    assert server.metric("vllm:generation_tokens_total") - before == 2 + 10 * 8
    for row in rows:
        assert 0 < row["time_to_first_token_seconds"] <= row["time_to_first_token_p99_seconds"]
        assert row["tokens_per_second"] > 0 and row["reply_tokens"] == 8
        assert row["prompt_tokens"] >= 64 > 2 * row["cached_tokens"]
    assert len(re.findall(r"^\| pp64\+tg8 ", qwick(*arguments).stdout, re.MULTILINE)) == 2


class Other(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.answer(
            json.dumps({"data": [{"id": name, "owned_by": "llamacpp"} for name in self.server.models]}).encode()
        )

    def do_POST(self):
        self.server.request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.answer(self.server.reply)

    def answer(self, body):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def other():
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Other) as mock:
        mock.models, mock.url = ["one"], f"127.0.0.1:{mock.server_port}"
        threading.Thread(target=mock.serve_forever, args=[0.01]).start()
        yield mock
        mock.shutdown()


HELLO = b'data: {"choices":[{"delta":{"content":"Hello","reasoning_content":null}}]}\n\n'


@pytest.mark.parametrize(
    "reply",
    [
        HELLO + b"data: [DONE]",
        b": ping\r\n\r\n" + HELLO.replace(b"\n", b"\r\n") + b'data:{"choices":[{"finish_reason":"stop"}]}\r\n\r\n',
        b'{\n"choices": [{"message": {"content": "Hello"}, "finish_reason": "stop"}]\n}',
    ],
)
def test_other_servers_get_only_openais_fields_and_may_answer_in_their_own_way(qwick, other, reply):
    other.reply = reply
    assert qwick("run", "--url", other.url, "Hi", "--temperature", 0.7).stdout == "Hello\n"
    assert other.request == {
        "model": "one",
        "messages": [{"role": "user", "content": "Hi"}],
        "temperature": 0.7,
        "stream": True,
        "stream_options": {"include_usage": True},
    }


@pytest.mark.parametrize(
    "reply, cause",
    [
        (HELLO, "broke off"),
        (HELLO + b'data: {"error":{"message":"out of \\u001b[31mmemory"}}\n\n', r"out of \x1b[31mmemory"),
        (b'data: {"choices":[{"delta":{"content":7}}]}\n\n', "not as OpenAI's"),
        (b"<html>", "not as OpenAI's"),
    ],
)
def test_a_reply_that_fails_is_never_a_success(qwick, other, reply, cause):
    other.reply = reply
    assert cause.lower() in qwick("run", "--url", other.url, "Hi", status=9).stderr.lower()


def test_llama_cpp_gets_its_own_name_for_the_repetition_penalty(qwick, other):
    other.reply = HELLO + b"data: [DONE]"
    qwick("run", "--url", other.url, "Hi", "--repetition-penalty", 1.5)
    assert other.request["repeat_penalty"] == 1.5


def test_of_several_models_one_must_be_named(qwick, other):
    other.models = ["one", "two"]
    assert "one, two" in qwick.error("chat", "--url", other.url, status=2)
