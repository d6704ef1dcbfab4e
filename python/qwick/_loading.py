"""Loads a model, with progress bars, and sorts out the arguments that only vLLM needs."""

import warnings
from collections.abc import Mapping
from typing import Any

from . import _native

SMALLEST_BAR_BYTES = 4 << 20

# They say how vLLM should do its work, and not what the answers should be.
VLLM_ONLY = frozenset(
    "block_size compilation_config cpu_offload_gb device disable_custom_all_reduce disable_log_stats "
    "disable_mm_preprocessor_cache distributed_executor_backend dtype enable_chunked_prefill enable_expert_parallel "
    "enforce_eager gpu_memory_utilization guided_decoding_backend limit_mm_per_prompt load_format max_logprobs "
    "max_num_batched_tokens max_seq_len_to_capture mm_encoder_tp_mode mm_processor_cache_gb pipeline_parallel_size "
    "reasoning_parser speculative_config structured_outputs_config swap_space tensor_parallel_size tokenizer_mode "
    "tokenizer_revision trust_remote_code".split()
)


def check_other_arguments(arguments: Mapping[str, object]) -> None:
    for name, value in arguments.items():
        if name not in VLLM_ONLY and value not in (None, False):
            raise TypeError(f"LLM() does not support {name}; docs/python.md lists what it takes")
        if name.endswith("_parallel_size") and value not in (None, 1):
            warnings.warn(f"{name} does not apply: qwick runs a model on one device", stacklevel=3)


def load(options: _native.ModelOptions) -> _native.Model:
    from tqdm.auto import tqdm  # not at the top, where the qwick command would wait for it

    bars: dict[bytes, Any] = {}

    def show(activity: bytes, done: int, total: int) -> None:
        if total < SMALLEST_BAR_BYTES:
            return
        if activity not in bars:
            label = activity.decode(errors="replace")
            bars[activity] = tqdm(desc=label, initial=done, total=total, unit="B", unit_scale=True)
        bars[activity].update(done - bars[activity].n)
        if done == total:
            bars.pop(activity).close()

    try:
        return _native.Model(options, show)
    finally:
        for bar in bars.values():
            bar.close()
