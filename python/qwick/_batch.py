"""Runs any number of requests, a window of them at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from . import _native
from .errors import Error


@dataclass
class Request:
    # Starts one of its choices, under a key. Pictures are read only then, so that a batch holds few at a time.
    start: Callable[[_native.Replies, int, int], None]
    choices: int


def run_batch(requests: Sequence[Request], window: int, bar: Any) -> list[list[_native.Reply]]:
    """The replies of each request. `bar` is tqdm's, or None."""
    jobs = [(number, choice) for number, request in enumerate(requests) for choice in range(request.choices)]
    results: list[dict[int, _native.Reply]] = [{} for _ in requests]
    replies = _native.Replies()

    def start(key: int) -> None:
        number, choice = jobs[key]
        try:
            requests[number].start(replies, key, choice)
        except Error as error:
            if len(requests) == 1:
                raise
            raise type(error)(f"prompt {number}: {error}") from None

    try:
        # Every request is tried at once, so that a bad one does not cost the work on those before it.
        for key, (_, choice) in enumerate(jobs):
            if key < window or choice == 0:
                start(key)
            if key >= window:
                replies.drop(key)
        started, tokens = min(window, len(jobs)), 0
        while replies:
            for key, _, reply in replies.advance(streams=False):
                assert reply is not None
                number, choice = jobs[key]
                results[number][choice] = reply
                tokens += len(reply.token_ids)
                if started < len(jobs):
                    start(started)
                    started += 1
                if bar is not None and len(results[number]) == requests[number].choices:
                    speed = tokens / (bar.format_dict["elapsed"] or 1)
                    bar.set_postfix_str(f"{speed:.1f} tokens/s", refresh=False)
                    bar.update()
    finally:
        replies.clear()  # now, and not once the traceback of a Ctrl-C has gone
        if bar is not None:
            bar.close()
    return [[choices[index] for index in sorted(choices)] for choices in results]
