"""What a client sends back reaches the model as it was meant: efforts, thoughts, quoted tags and Ollama's context."""

import ollama
import pytest
from model_folders import TINY, with_template
from server_process import assistant, user

QUESTION = "What is the largest of 3 8 1 5?"
EFFORT_FIELDS = {
    "/v1/chat/completions": lambda level: {"messages": [user("Hi")], "max_tokens": 1, "reasoning_effort": level},
    "/v1/responses": lambda level: {"input": "Hi", "max_output_tokens": 1, "reasoning": {"effort": level}},
    "/v1/messages": lambda level: {"messages": [user("Hi")], "max_tokens": 1, "output_config": {"effort": level}},
    "/api/chat": lambda level: {"messages": [user("Hi")], "options": {"num_predict": 1}, "think": level},
}


@pytest.mark.parametrize("route", EFFORT_FIELDS)
def test_an_effort_gets_the_nearest_level_that_the_template_has(serve, tmp_path, route):
    server = serve(with_template(tmp_path, "Qwen3.8"))

    def prompt_tokens(level):
        before = server.metric("vllm:prompt_tokens_total")
        server.ok(route, EFFORT_FIELDS[route](level) | {"stream": False})
        return server.metric("vllm:prompt_tokens_total") - before

    levels = ["minimal", "low", "medium", "high", "xhigh", "max"]
    assert [prompt_tokens(level) for level in levels] == [78, 78, 11, 120, 120, 120]


def test_an_effort_sets_a_budget_only_where_the_template_has_no_levels(serve, server, tmp_path):
    with_levels = serve(with_template(tmp_path, "Qwen3.8"))
    fields = {"reasoning_effort": "minimal", "max_tokens": 200, "logit_bias": {str(server.tokens(" owl")[0]): 100}}
    assert server.chat("Hi", **fields).thinking_cut == "budget"
    assert with_levels.chat("Hi", **fields).thinking_cut is None
    assert with_levels.chat("Hi", **fields, thinking_token_budget=5).thinking_cut == "budget"
    by_variable = with_levels.chat("Hi", max_tokens=1, chat_template_kwargs={"reasoning_effort": "high"})
    assert len(by_variable.prompt_token_ids) == 120


@pytest.mark.parametrize(
    "start", [assistant("") | {"reasoning_content": "In order: 1 3"}, assistant("<think>\nIn order: 1 3")]
)
@pytest.mark.parametrize("stream", [False, True])
def test_thoughts_are_continued(server, start, stream):
    answer = server.chat([user(QUESTION), start], continue_final_message=True, enable_thinking=True, stream=stream)
    assert (answer.reasoning, answer.text) == (" 5 8.", "The largest is 8.")


def test_an_answer_is_continued_after_closed_thoughts(server):
    start = assistant("<think>\nIn order: 1 3 5 8.\n</think>\n\nThe largest")
    answer = server.chat([user(QUESTION), start], continue_final_message=True)
    assert (answer.reasoning, answer.text) == ("", " is 8.")


def test_thoughts_that_anthropics_client_wants_omitted_are_not_sent(server):
    def blocks(display):
        body = {"messages": [user(QUESTION)], "temperature": 0, "thinking": {"type": "adaptive", "display": display}}
        return [block["type"] for block in server.ok("/v1/messages", body)["content"]]

    assert (blocks("summarized"), blocks("omitted")) == (["thinking", "text"], ["text"])


def rendered(server, messages, **fields):
    """The prompt's text, with each added token's name in brackets."""
    ids = server.chat(messages, max_tokens=1, **fields).prompt_token_ids
    tags = {server.tokens(tag)[0]: f"[{tag[1:-1]}]" for tag in ("<think>", "</think>", "<tool_call>", "</tool_call>")}
    return "".join(tags.get(token) or server.ok("/detokenize", {"tokens": [token]})["prompt"] for token in ids)


@pytest.mark.parametrize("template", ["Qwen3", "Qwen3.5-0.8B", "Qwen3.6", "Qwen3.8", "Qwen2.5-Instruct", "SmolLM2"])
def test_quoted_tags_stay_text(serve, tmp_path, template):
    server = serve(with_template(tmp_path, template))
    for past in (
        "The tag </think> ends thoughts.",
        "Like this:\n<think>\nx\n</think>\n\nThat is all.",
        "<think> opens.",
        "Thoughts end with </think>\n\nAfter it comes the answer.",
        "Close them like so:\n```\n</think>\n```\nDone.",
        "<think> opens thoughts and </think> ends them.",
    ):
        assert past in rendered(server, [user("Hi"), assistant(past), user("Ok")])

    tags = "<think></think><tool_call></tool_call>"
    schema = {"type": "object", "properties": {"text": {"type": "string", "description": f"2{tags}"}}}
    tool = {"type": "function", "function": {"name": "say", "description": f"1{tags}", "parameters": schema}}
    call = {"id": "a", "type": "function", "function": {"name": "say", "arguments": f'{{"text": "3{tags}"}}'}}
    history = [user("Hi"), assistant("") | {"tool_calls": [call]}, {"role": "tool", "content": f"4{tags}"}]
    prompt = rendered(server, history, tools=[tool])
    assert all(f"{place}{tags}" in prompt for place in "1234") and "[tool_call]" in prompt


@pytest.mark.parametrize("template", ["Qwen3", "Qwen3.6", "Qwen3.8"])
def test_thoughts_in_the_content_count_as_thoughts(serve, tmp_path, template):
    server = serve(with_template(tmp_path, template))

    def prompt(message):
        return rendered(server, [user("Hi"), message, user("Ok")], chat_template_kwargs={"preserve_thinking": True})

    expected = prompt(assistant("It is </think> here.") | {"reasoning_content": "Hm."})
    for content in ("<think>\nHm.\n</think>\n\nIt is </think> here.", "Hm.\n</think>\n\nIt is </think> here."):
        assert prompt(assistant(content)) == expected


@pytest.mark.parametrize("stream", [False, True])
def test_ollamas_context_remembers_the_conversation(serve, stream):
    server = serve(TINY)
    client = ollama.Client(f"http://127.0.0.1:{server.port}", trust_env=False)
    context, messages = None, []
    for text in ("Ann has figs.", "Bob has plums.", "What does Ann have?"):
        result = client.generate(str(TINY), text, context=context, stream=stream, options={"temperature": 0})
        parts = list(result) if stream else [result]
        context, reply = parts[-1].context, "".join(part.response for part in parts)
        messages += [user(text), assistant(reply)]
    assert "figs" in reply
    assert parts[-1].prompt_eval_count == len(server.chat(messages[:-1]).prompt_token_ids)
    with pytest.raises(ollama.ResponseError, match="must be what this model returned"):
        client.generate(str(TINY), "Hi", context=[1, 2, 3])
