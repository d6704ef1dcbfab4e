"""A fast engine for the Qwen models, with vLLM's offline API. docs/python.md is its manual."""

from . import _system

with _system.naming_missing_packages():
    from . import _native

from .errors import Error
from .inputs import TextPrompt, TokensPrompt
from .llm import LLM
from .outputs import CompletionOutput, Logprob, RequestOutput, StreamChunk, ToolCall
from .sampling_params import GuidedDecodingParams, SamplingParams, StructuredOutputsParams

__version__ = _native.version()

__all__ = [
    "LLM",
    "CompletionOutput",
    "Error",
    "GuidedDecodingParams",
    "Logprob",
    "RequestOutput",
    "SamplingParams",
    "StreamChunk",
    "StructuredOutputsParams",
    "TextPrompt",
    "TokensPrompt",
    "ToolCall",
]
