"""The arguments of vLLM that qwick has no use for."""

import warnings
from collections.abc import Mapping

# They say how vLLM should do its work, and not what the answers should be.
TUNING = frozenset(
    "block_size chat_template_content_format compilation_config cpu_offload_gb data_parallel_size device "
    "disable_custom_all_reduce disable_log_stats disable_mm_preprocessor_cache distributed_executor_backend dtype "
    "enable_chunked_prefill enable_expert_parallel enforce_eager generation_config gpu_memory_utilization "
    "guided_decoding_backend limit_mm_per_prompt load_format max_logprobs max_num_batched_tokens "
    "max_seq_len_to_capture mm_encoder_tp_mode mm_processor_cache_gb pipeline_parallel_size priority reasoning_parser "
    "speculative_config structured_outputs_config swap_space tensor_parallel_size tokenizer_mode tokenizer_revision "
    "trust_remote_code".split()
)
NEUTRAL = {"task": ("auto", "generate"), "runner": ("auto", "generate"), "best_of": (1,)}
OURS = {
    "chat_template": "pass it to LLM()",
    "hf_overrides": "for YaRN, pass yarn=FACTOR",
    "prompt_token_ids": 'pass {"prompt_token_ids": ...} as the prompt',
    "rope_scaling": "pass yarn=FACTOR",
}


def check_unused(caller: str, arguments: Mapping[str, object]) -> None:
    """What is false or empty asks for nothing."""
    for name, value in arguments.items():
        if value and name not in TUNING and value not in NEUTRAL.get(name, ()):
            raise TypeError(f"{caller} does not support {name}; {OURS.get(name, 'docs/python.md lists what it takes')}")
        if name.endswith("_parallel_size") and value not in (None, 1):
            warnings.warn(f"{name} does not apply: qwick runs a model on one device", stacklevel=3)
