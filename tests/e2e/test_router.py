"""Two workers behind the real vllm-router, which has the options of the files in deploy/."""

import socket
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import openai
import pytest
import yaml
from program import PATIENCE, REPOSITORY
from server_process import assistant, eventually, user

KEY = "secret"
COMPOSE = yaml.safe_load((REPOSITORY / "deploy/compose.router.yaml").read_text())["services"]
OPTIONS = COMPOSE["router"]["command"][: COMPOSE["router"]["command"].index("--worker-urls")]


def container_in(name):
    workload = next(yaml.safe_load_all((REPOSITORY / "deploy/kubernetes" / name).read_text()))
    return workload["spec"]["template"]["spec"]["containers"][0]


def free_ports(count):
    held = [socket.create_server(("127.0.0.1", 0)) for _ in range(count)]
    ports = [each.getsockname()[1] for each in held]
    for each in held:
        each.close()
    return ports


def answers(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=PATIENCE):
            return True
    except OSError:
        return False


class Cluster:
    def __init__(self, workers, url):
        self.workers = workers
        self.url = url
        transport = openai.DefaultHttpxClient(trust_env=False)
        self.client = openai.OpenAI(base_url=url + "/v1", api_key=KEY, max_retries=0, http_client=transport)

    def chat(self, messages, **fields):
        return self.client.chat.completions.create(model="tiny", messages=messages, **{"max_tokens": 20} | fields)

    def served(self):
        return [worker.metric("vllm:prompt_tokens_total") for worker in self.workers]

    def who_serves(self, request):
        before = self.served()
        result = request()
        [worker] = [index for index, now in enumerate(self.served()) if now > before[index]]
        return worker, result


@pytest.fixture
def cluster(serve, qwick, slow_model):
    workers = [serve(slow_model[0], "--served-model-name", "tiny", "--api-key", KEY, key=KEY) for _ in range(2)]
    port, metrics_port = free_ports(2)
    command = [Path(sys.executable).with_name("vllm-router"), *OPTIONS, "--host=127.0.0.1", f"--port={port}"]
    command += ["--prometheus-host=127.0.0.1", f"--prometheus-port={metrics_port}"]
    command += ["--worker-urls", *(f"http://127.0.0.1:{worker.port}" for worker in workers)]
    with (qwick.folder / "router.log").open("w") as log:
        router = subprocess.Popen(command, env=qwick.env, stdout=log, stderr=log)
    try:
        eventually(lambda: router.poll() is not None or answers(f"http://127.0.0.1:{port}/readiness"))
        assert router.poll() is None, (qwick.folder / "router.log").read_text()
        yield Cluster(workers, f"http://127.0.0.1:{port}")
    finally:
        router.kill()
        router.wait()


def opening(number):
    return [user(f"{number} " + " ".join(f"{number * line % 97} lanterns" for line in range(40)))]


def test_conversations_stay_with_their_cache(cluster):
    conversations = [opening(number) for number in range(1, 7)]
    homes, lengths = {}, {}

    def take_turn(index):
        messages = conversations[index]
        worker, reply = cluster.who_serves(lambda: cluster.chat(messages, temperature=0))
        assert homes.setdefault(index, worker) == worker
        assert reply.usage.prompt_tokens_details.cached_tokens >= 0.9 * lengths.get(index, 0)
        lengths[index] = reply.usage.prompt_tokens
        messages += [assistant(reply.choices[0].message.content), user("Ann has figs.")]

    for index in (0, 1, 2):
        take_turn(index)
    # A new conversation goes where the load is least, and an old one stays in spite of it.
    with cluster.chat(opening(1), stream=True, max_tokens=None, extra_body={"ignore_eos": True}) as endless:
        next(chunk for chunk in endless if chunk.choices[0].delta.content)
        for index in (3, 4, 5, 1):
            take_turn(index)
    for index in (5, 3, 1, 0, 2, 4, 4, 0, 3):
        take_turn(index)
    assert set(homes.values()) == {0, 1}
    assert not any("ignored" in worker.log or " 404 " in worker.log for worker in cluster.workers)


def test_after_a_worker_is_killed_every_new_request_succeeds(cluster):
    homes = {number: cluster.who_serves(lambda n=number: cluster.chat(opening(n)))[0] for number in range(1, 7)}
    victim = cluster.workers[homes[1]]
    victim.process.kill()
    victim.process.wait()

    def ask(number):
        return list(cluster.chat(opening(number), stream=True))[-1].choices[0].finish_reason

    assert ask(1) in ("stop", "length")  # the one that finds out
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(ask, range(1, 21))) <= {"stop", "length"}


def test_the_key_is_needed_through_the_router_and_url_works_there(cluster, qwick):
    with pytest.raises(openai.AuthenticationError):
        cluster.client.with_options(api_key="wrong").chat.completions.create(model="tiny", messages=opening(1))
    assert qwick("run", "--url", cluster.url, "--api-key", KEY, "Ann has figs.").stdout == "Noted.\n"


def test_kubernetes_has_the_same_options_and_probes_routes_that_exist(cluster):
    router, worker = container_in("router.yaml"), container_in("workers.yaml")
    assert router["args"][: len(OPTIONS)] == OPTIONS
    for container, url in [(router, cluster.url), (worker, f"http://127.0.0.1:{cluster.workers[0].port}")]:
        for probe in ("readinessProbe", "livenessProbe"):
            assert answers(url + container[probe]["httpGet"]["path"])


def test_render_gives_the_ids_that_the_request_would_compute(server):
    question = [user("Ann has figs.")]
    expected = server.chat(question).prompt_token_ids
    assert server.ok("/v1/chat/completions/render", {"messages": question, "stream": True})["token_ids"] == expected
    assert server.ok("/v1/responses/render", {"input": "Ann has figs."})["token_ids"] == expected
    rendered = server.ok("/v1/completions/render", {"prompt": ["Ann", "has figs"]})
    assert [each["token_ids"] for each in rendered] == [server.tokens("Ann"), server.tokens("has figs")]
