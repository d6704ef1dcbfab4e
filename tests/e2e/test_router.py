"""Two workers behind the real vllm-router and nginx, which are set up as the files in deploy/ have them."""

import http.client
import json
import os
import shutil
import socket
import subprocess
import sys
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anthropic
import openai
import pytest
import yaml
from program import PATIENCE, REPOSITORY
from server_process import assistant, eventually, user

KEY = "secret"
COMPOSE = yaml.safe_load((REPOSITORY / "deploy/compose.router.yaml").read_text())["services"]
OPTIONS = COMPOSE["router"]["command"][: COMPOSE["router"]["command"].index("--worker-urls")]
ENTRYPOINT = json.loads((REPOSITORY / "deploy/router.Dockerfile").read_text().split("ENTRYPOINT")[1])
ROUTER_PORT, PROXY_PORT = "8457", "8456"


def container_in(name, index=0):
    workload = next(yaml.safe_load_all((REPOSITORY / "deploy/kubernetes" / name).read_text()))
    return workload["spec"]["template"]["spec"]["containers"][index]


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
    def __init__(self, workers, port, router_port):
        self.workers = workers
        self.port = port
        self.router_port = router_port
        self.url = url = f"http://127.0.0.1:{port}"
        transport = openai.DefaultHttpxClient(trust_env=False)
        self.client = openai.OpenAI(base_url=url + "/v1", api_key=KEY, max_retries=0, http_client=transport)

    def chat(self, messages, **fields):
        return self.client.chat.completions.create(model="tiny", messages=messages, **{"max_tokens": 20} | fields)

    def status(self, method, path, headers):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        connection.request(method, path, b"{}" if method == "POST" else None, headers)
        status = connection.getresponse().status
        connection.close()
        return status

    def served(self):
        return [worker.metric("vllm:prompt_tokens_total") for worker in self.workers]

    def who_serves(self, request):
        before = self.served()
        result = request()
        [worker] = [index for index, now in enumerate(self.served()) if now > before[index]]
        return worker, result


@pytest.fixture
def nginx_program(build_dir):
    path = os.pathsep.join([str(build_dir / "nginx/usr/sbin"), os.environ["PATH"], "/usr/sbin"])
    return shutil.which("nginx", path=path) or pytest.skip("there is no nginx")


@pytest.fixture
def cluster(serve, qwick, slow_model, nginx_program):
    workers = [serve(slow_model[0], "--served-model-name", "tiny", "--api-key", KEY, key=KEY) for _ in range(2)]
    port, router_port, metrics_port = free_ports(3)
    command = [Path(sys.executable).with_name(ENTRYPOINT[0])]
    command += [word.replace(ROUTER_PORT, str(router_port)) for word in ENTRYPOINT[1:]]
    command += [word.replace("${QWICK_API_KEY}", KEY) for word in OPTIONS]
    command += [f"--prometheus-port={metrics_port}"]
    command += ["--worker-urls", *(f"http://127.0.0.1:{worker.port}" for worker in workers)]
    config = (REPOSITORY / "deploy/kubernetes/nginx.conf").read_text().replace("/tmp/", f"{qwick.folder}/")
    config = config.replace("${QWICK_API_KEY}", KEY)
    config = config.replace(f"listen {PROXY_PORT};", f"listen 127.0.0.1:{port};")
    (qwick.folder / "nginx.conf").write_text(config.replace(f":{ROUTER_PORT};", f":{router_port};"))
    nginx = [nginx_program, "-c", qwick.folder / "nginx.conf", "-g", "daemon off; master_process off;"]
    with (qwick.folder / "router.log").open("w") as log:
        processes = [subprocess.Popen(each, env=qwick.env, stdout=log, stderr=log) for each in (nginx, command)]
    try:
        ready = f"http://127.0.0.1:{router_port}/readiness"
        eventually(lambda: any(each.poll() is not None for each in processes) or answers(ready))
        assert all(each.poll() is None for each in processes), (qwick.folder / "router.log").read_text()
        assert KEY not in Path(f"/proc/{processes[1].pid}/cmdline").read_text()  # The router hides its arguments.
        yield Cluster(workers, port, router_port)
    finally:
        for process in processes:
            process.kill()
            process.wait()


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


def test_only_the_clients_routes_can_be_reached_and_each_needs_the_key(cluster):
    with_key = {"Authorization": f"Bearer {KEY}"}
    hidden = ["/add_worker?url=http://127.0.0.1:1", "/remove_worker", "/workers", "/list_workers", "/flush_cache"]
    hidden += ["/get_server_info", "/health", "/v1/../workers", "/v1/models/../../workers", "//workers"]
    for path in hidden:
        assert [cluster.status(method, path, with_key) for method in ("GET", "POST")] == [404, 404], path
    routes = ["chat/completions", "completions", "responses", "messages", "messages/count_tokens"]
    for method, route in [("GET", "models"), *(("POST", route) for route in routes)]:
        for headers in ({}, {"Authorization": "Bearer wrong"}, {"X-Api-Key": KEY.upper()}, {"Authorization": ""}):
            assert cluster.status(method, f"/v1/{route}", headers) == 401, (route, headers)
    assert cluster.served() == [0, 0]
    # The router would take this spelling for a path of its own.
    assert cluster.status("GET", "/workers/..%2fv1/models", with_key) == 200
    eventually(lambda: any("GET /v1/models 200" in worker.log for worker in cluster.workers))


def test_responses_and_messages_work_through_the_proxy(cluster):
    assert cluster.client.responses.create(model="tiny", input="Ann has figs.").output_text == "Noted."
    transport = anthropic.DefaultHttpxClient(trust_env=False)
    client = anthropic.Anthropic(base_url=cluster.url, api_key=KEY, max_retries=0, http_client=transport)
    with client.messages.stream(model="tiny", max_tokens=20, messages=[user("Ann has figs.")]) as stream:
        assert stream.get_final_text() == "Noted."
    assert client.messages.count_tokens(model="tiny", messages=[user("Ann has figs.")]).input_tokens > 0


def test_a_salt_gets_through_the_router(cluster):
    replies = [cluster.chat(opening(1), extra_body={"cache_salt": salt}) for salt in ("one", "two", "two")]
    assert [reply.usage.prompt_tokens_details.cached_tokens > 0 for reply in replies] == [False, False, True]


def test_only_the_proxy_is_published():
    assert [name for name, service in COMPOSE.items() if "ports" in service] == ["proxy"]
    assert COMPOSE["router"]["network_mode"] == "service:proxy"
    assert ENTRYPOINT[1:] == ["--host=127.0.0.1", f"--port={ROUTER_PORT}"]
    router, proxy = container_in("router.yaml"), container_in("router.yaml", 1)
    assert not any(word.startswith("--host") for word in [*router["args"], *COMPOSE["router"]["command"]])
    assert "ports" not in router
    assert proxy["ports"] == [{"name": "http", "containerPort": int(PROXY_PORT)}]
    assert (proxy["image"], proxy["args"]) == (COMPOSE["proxy"]["image"], COMPOSE["proxy"]["command"])


def test_kubernetes_has_the_same_options_and_probes_routes_that_exist(cluster, qwick):
    router, worker = container_in("router.yaml"), container_in("workers.yaml")
    assert router["args"][: len(OPTIONS)] == [word.replace("{", "(").replace("}", ")") for word in OPTIONS]
    for probe in ("readinessProbe", "livenessProbe"):
        command = [word.replace(ROUTER_PORT, str(cluster.router_port)) for word in router[probe]["exec"]["command"]]
        subprocess.run(command, env=qwick.env, check=True)
        assert answers(f"http://127.0.0.1:{cluster.workers[0].port}" + worker[probe]["httpGet"]["path"])


def test_render_gives_the_ids_that_the_request_would_compute(server):
    question = [user("Ann has figs.")]
    expected = server.chat(question).prompt_token_ids
    assert server.ok("/v1/chat/completions/render", {"messages": question, "stream": True})["token_ids"] == expected
    assert server.ok("/v1/responses/render", {"input": "Ann has figs."})["token_ids"] == expected
    rendered = server.ok("/v1/completions/render", {"prompt": ["Ann", "has figs"]})
    assert [each["token_ids"] for each in rendered] == [server.tokens("Ann"), server.tokens("has figs")]
