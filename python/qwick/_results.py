"""The engine's replies, as vLLM's outputs."""

from collections.abc import Sequence

from . import _native
from .outputs import CompletionOutput, Logprob, RequestOutput, ToolCall
from .sampling_params import SamplingParams


def decode(tokens: Sequence[int], model: _native.Model) -> str:
    return model.detokenize(tokens).decode(errors="replace")


def to_logprobs(place: _native.TokenLogprobs, model: _native.Model) -> dict[int, Logprob]:
    """The token that was chosen comes first."""
    found = {place.token: Logprob(place.logprob, None, decode([place.token], model))}
    for rank, other in enumerate(place.top, start=1):
        found[other.token] = Logprob(other.logprob, rank, decode([other.token], model))
    return found


def to_completion(
    index: int, reply: _native.Reply, params: SamplingParams, model: _native.Model, shows_calls: bool
) -> CompletionOutput:
    text, tokens = reply.text, reply.token_ids
    was_cut = reply.finish_reason is _native.FinishReason.length
    stop_id = (
        tokens[-1]
        if not was_cut and tokens[-1] in (() if params.stop_token_ids is None else params.stop_token_ids)
        else None
    )
    if reply.tool_calls and shows_calls:
        text = decode(tokens if was_cut or reply.stop_string else tokens[:-1], model)
    has_logprobs = params.logprobs is not None
    return CompletionOutput(
        index=index,
        text=text,
        token_ids=tokens,
        cumulative_logprob=sum(place.logprob for place in reply.logprobs) if has_logprobs else None,
        logprobs=[to_logprobs(place, model) for place in reply.logprobs] if has_logprobs else None,
        finish_reason="length" if was_cut else "stop",
        stop_reason=reply.stop_string or stop_id,
        reasoning=reply.reasoning,
        tool_calls=[ToolCall(call.id, call.name, call.arguments) for call in reply.tool_calls],
    )


def to_request_output(
    request_id: str,
    prompt: str | None,
    replies: Sequence[_native.Reply],
    params: SamplingParams,
    model: _native.Model,
    shows_calls: bool,
) -> RequestOutput:
    first = replies[0]
    prompt_logprobs = [None, *(to_logprobs(place, model) for place in first.prompt_logprobs)]
    return RequestOutput(
        request_id=request_id,
        prompt=prompt,
        prompt_token_ids=first.prompt_token_ids,
        prompt_logprobs=None if params.prompt_logprobs is None else prompt_logprobs,
        outputs=[to_completion(index, reply, params, model, shows_calls) for index, reply in enumerate(replies)],
        num_cached_tokens=first.timings.cached_tokens,
    )
