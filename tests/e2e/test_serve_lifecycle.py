"""Loading, queueing, cancelling and stopping, and what the log and the metrics say meanwhile."""

import re
import signal
import socket
from pathlib import Path
from typing import Any

import openai
import pytest
from mock_hub import Fault, MockHub, read_folder
from program import STOP_SIGNAL, Qwick
from server_process import CHAT, HYBRID, Serve, Server, encode_request, eventually, ledger, read_until, user

ENDLESS = {"messages": [user("Ann has figs.")], "ignore_eos": True}
either_way = pytest.mark.parametrize("stream", [False, True], ids=["whole", "streamed"])


def start(server: Server, body: dict[str, Any], metric: str, value: int = 1) -> socket.socket:
    """Sends a request, and waits until it shows in a metric."""
    connection = server.connect(encode_request(CHAT, body))
    eventually(lambda: server.metric(metric) >= value)
    return connection


def test_while_loading_clients_are_told_to_wait_and_a_signal_ends_it(serve: Serve, hub: MockHub) -> None:
    hub.publish("team/tiny", read_folder(HYBRID))
    hub.faults = [Fault(stall_at=0.5)]
    server = serve("team/tiny", wait=False)
    health = server.request("/health")
    assert (health.status, health.json()) == (503, {"alive": False, "pid": server.pid, "status": "loading"})
    for response in (server.request(CHAT, ENDLESS), server.request("/v1/models")):
        assert response.error(503).code == "model_loading" and response.headers["Retry-After"]
    server.stop()


def test_once_healthy_it_answers(serve: Serve) -> None:
    server = serve(HYBRID, wait=False)
    eventually(lambda: server.request("/health").status == 200)
    assert server.chat("Ann has figs.").text == "Noted."


def test_a_model_that_does_not_load_ends_the_server(qwick: Qwick) -> None:
    assert "absent" in qwick.error("serve", "./absent", "--port", 0, status=3)
    assert "MODEL first" in qwick.error("serve", "--served-model-name", "tiny", HYBRID, status=2)


def test_a_step_that_takes_too_long_fails_the_health_check(serve: Serve, slow_model: list[object]) -> None:
    server = serve(*slow_model, "--step-timeout", 0.001)
    with start(server, {"messages": [user(ledger(2000))]}, "vllm:num_requests_running"):
        eventually(lambda: server.request("/health").json().get("status") == "stuck")
    server.await_idle()
    eventually(lambda: server.request("/health").status == 200)


@either_way
def test_leaving_while_queued_or_decoding_stops_the_work(serve: Serve, slow_model: list[object], stream: bool) -> None:
    server = serve(*slow_model, "--max-num-seqs", 2)
    before = server.chat("Copy: owl cat yak.", logprobs=True)
    server.await_idle()
    body = ENDLESS | {"stream": stream}
    with start(server, ENDLESS | {"stream": True}, "vllm:num_requests_running") as bystander:
        with start(server, body, "vllm:num_requests_running", 2):
            start(server, body, "vllm:num_requests_waiting").close()
            eventually(lambda: server.metric("vllm:num_requests_waiting") == 0)
        eventually(lambda: server.metric("vllm:num_requests_running") == 1)
        assert server.chat("Copy: owl cat yak.", logprobs=True) == before
        assert b"error" not in read_until(bystander, b"Noted")
        assert server.metric("vllm:request_success_total", "abort") == 2
    server.await_idle()
    eventually(lambda: len(re.findall("499.*client_left", server.log)) == 3)


@either_way
def test_leaving_during_a_prefill_stops_it_and_a_retry_goes_on(serve: Serve, long_model: Path, stream: bool) -> None:
    server = serve(long_model, "--backend", "reference")
    body = {"messages": [user(ledger(1500))], "stream": stream}
    start(server, body, "qwick:prefilled_tokens_total", 256).close()
    server.await_idle()
    done = server.metric("qwick:prefilled_tokens_total")
    assert done < server.metric("vllm:prompt_tokens_total") / 4
    start(server, body, "vllm:prefix_cache_hits_total").close()
    assert server.metric("vllm:prefix_cache_hits_total") >= done - 256
    server.await_log("no reply")


def test_a_long_prefill_has_keep_alives_and_stalls_nobody(serve: Serve, slow_model: list[object]) -> None:
    server = serve(*slow_model, "--keep-alive-interval", 0.02)
    with start(server, {"messages": [user(ledger(2000))], "stream": True}, "vllm:num_requests_running") as waiting:
        head = read_until(waiting, b'"delta":{},')
        assert b"text/event-stream" in head and head.count(b'"content"') == 1
        assert server.chat("Ann has figs.", stream=True).text == "Noted."
        assert server.metric("vllm:num_requests_running") == 1
        assert server.metric("qwick:prefilled_tokens_total") < server.metric("vllm:prompt_tokens_total")


def test_a_full_queue_refuses_work_and_still_reports(serve: Serve, slow_model: list[object]) -> None:
    server = serve(*slow_model, "--max-num-seqs", 1, "--max-queue", 1, "--log-interval", 0.05)
    with start(server, ENDLESS, "vllm:num_requests_running"), start(server, ENDLESS, "vllm:num_requests_waiting"):
        with pytest.raises(openai.RateLimitError) as refusal:
            server.chat("Hi")
        assert refusal.value.code == "queue_full" and refusal.value.response.headers["Retry-After"]
        assert server.ok("/health")["alive"] and server.ok("/v1/models")["data"]
        server.await_log(r"generation throughput [1-9][\d.]* tokens/s, 1 running, 1 waiting, cache use .* hit rate")
    server.await_idle()
    assert server.chat("Ann has figs.").text == "Noted."


@pytest.mark.parametrize("stop", sorted({STOP_SIGNAL, signal.SIGINT}), ids=lambda stop: stop.name)
def test_a_signal_lets_requests_finish(serve: Serve, slow_model: list[object], stop: signal.Signals) -> None:
    server = serve(*slow_model, "--max-num-seqs", 1, "--drain-timeout", 3600)
    hello = {"messages": [user("Ann has figs.")], "temperature": 0}
    with server.connect() as idle, start(server, ENDLESS, "vllm:num_requests_running") as blocker:
        with start(server, hello, "vllm:num_requests_waiting") as queued:
            server.process.send_signal(stop)
            assert read_until(idle, None) == b""
            with pytest.raises(ConnectionRefusedError):
                server.connect()
            blocker.close()
            response = read_until(queued, None)
            assert b"Noted." in response and b"Connection: close" in response
            server.await_exit()


@pytest.mark.parametrize("second_signal", [False, True], ids=["time-out", "second signal"])
def test_a_drain_that_is_cut_short_tells_the_clients(
    serve: Serve, slow_model: list[object], second_signal: bool
) -> None:
    server = serve(*slow_model, "--drain-timeout", 3600 if second_signal else 0.05)
    with start(server, ENDLESS, "vllm:num_requests_running") as whole:
        stream = server.client.chat.completions.create(model="", messages=[], stream=True, extra_body=ENDLESS)
        server.process.send_signal(STOP_SIGNAL)
        if second_signal:
            server.await_log("stopping")
            server.process.send_signal(STOP_SIGNAL)
        with pytest.raises(openai.APIError, match="shutting down"):
            list(stream)
        assert read_until(whole, None).startswith(b"HTTP/1.1 503")
    server.await_exit()


def test_metrics_count_what_was_served(serve: Serve) -> None:
    server = serve(HYBRID, "--served-model-name", 'a"b')
    answers = [server.chat("Copy: owl cat yak.", max_tokens=limit) for limit in (2, 50)]
    server.request(CHAT, {})
    counts = {
        "vllm:prompt_tokens_total": sum(answer.usage.prompt_tokens for answer in answers),
        "vllm:generation_tokens_total": sum(answer.usage.completion_tokens for answer in answers),
        "vllm:prefix_cache_hits_total": answers[1].cached,
        "vllm:time_to_first_token_seconds_count": 2,
        "vllm:inter_token_latency_seconds_count": sum(answer.usage.completion_tokens - 1 for answer in answers),
    }
    assert {name: server.metric(name, r'model_name="a\"b"') for name in counts} == counts
    assert server.metric("vllm:request_success_total", '"length"') == 1
    assert server.metric("vllm:request_generation_tokens_bucket", 'le="2.0"') == 1
    assert server.metric("http_requests_total", f'handler="{CHAT}",status="4xx"') == 1


def test_a_command_line_for_vllm_works(serve: Serve) -> None:
    ignored = ["--enforce-eager", "--reasoning-parser", "qwen3", "--trust-remote-code", "--gpu-memory-utilization", 0.9]
    variables = ["--default-chat-template-kwargs", '{"a": "A", "b": "B"}', "--chat-template", "{{ a }}{{ b }}."]
    rest = ["-tp", 1, "--max-model-len", "1k", "--no-enable-prefix-caching", "--api-key", "one", "two"]
    server = serve(HYBRID, *ignored, *variables, *rest, key="two")
    assert server.log.count("is vLLM's, and does nothing here") == 4
    assert server.ok("/v1/models")["data"][0]["max_model_len"] == 1000
    assert server.chat("Hi", max_tokens=1).prompt_token_ids == server.tokens("AB.")
    again = server.chat("Hi", max_tokens=1, chat_template_kwargs={"b": " C"})
    assert (again.prompt_token_ids, again.cached) == (server.tokens("A C."), 0)
    assert server.metric("qwick:cache_used_bytes") == 0


def test_a_model_after_a_key_is_not_taken_for_a_key(qwick: Qwick) -> None:
    assert "name MODEL first" in qwick.error("serve", "--api-key", "one", HYBRID, status=2)
