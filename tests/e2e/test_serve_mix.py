"""Many clients at once on a server with too little memory. `make test-threads` runs this under ThreadSanitizer."""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from program import CHECKPOINTS
from server_process import CHAT, Serve, Server, assistant, encode_request, read_until, system, user
from server_replies import Answer

CLIENTS = 6
Exchange = tuple[list[dict[str, Any]], dict[str, Any], Answer]


def converse(server: Server, seed: int) -> list[Exchange]:
    """Follows up, edits, hangs up and looks at the metrics."""
    rng = random.Random(seed)
    messages = [system("s" * rng.choice([40, 60]))]
    exchanges = []
    for _ in range(5):
        del messages[rng.choice([1, 3, 3]) :]
        messages.append(user("q" * rng.choice([1, 11, 21])))
        fields = {"seed": rng.randrange(1000), "temperature": 1, "max_tokens": rng.randint(1, 60), "ignore_eos": True}
        fields |= {"logprobs": True, "top_logprobs": 2, "enable_thinking": rng.random() < 0.5}
        # The choices of one request start together, so they do compete for memory.
        rivals = {"messages": messages, "n": 3, "max_tokens": 200, "ignore_eos": True, "stream": True}
        with server.connect(encode_request(CHAT, rivals)) as connection:
            read_until(connection, rng.choice([b"data: ", b"[DONE]"]))
        answer = server.chat(messages, stream=rng.random() < 0.5, **fields)
        exchanges.append((messages.copy(), fields, answer))
        messages.append(assistant(answer.text[:20]))
        assert server.metric("qwick:cache_used_bytes") <= server.metric("qwick:cache_capacity_bytes")
    return exchanges


@pytest.mark.parametrize(("model", "cache"), [("qwen3", "300K"), ("qwen3_5", "400K")])
def test_each_gets_what_it_gets_alone_on_a_cold_server(serve: Serve, tmp_path: Path, model: str, cache: str) -> None:
    arguments = (CHECKPOINTS / model, "--max-model-len", 384)
    server = serve(*arguments, "--cache-memory", cache, "--cache-dir", tmp_path / "cache")
    with ThreadPoolExecutor(CLIENTS) as pool:
        exchanges = sum(pool.map(lambda seed: converse(server, seed), range(CLIENTS)), [])
    server.await_idle()
    assert server.metric("vllm:num_preemptions_total") > 0
    assert server.metric("vllm:prefix_cache_hits_total") > 0
    assert server.metric("vllm:kv_cache_usage_perc") == 0
    server.stop()

    cold = serve(*arguments)
    for number, (messages, fields, answer) in enumerate(exchanges):
        assert answer == cold.chat(messages, cache_salt=str(number), **fields)
    cold.stop()
