"""What a manifest leaves unsaid: which config, template and tokenizer go with it."""

from dataclasses import dataclass

from .manifest import DATA, Manifest


@dataclass(frozen=True)
class Family:
    nearest_config: str  # for a model whose own config we lack
    template_name: str
    tokenizer: str
    sampling: dict[str, float]  # the model card's, for a generation_config.json

    @property
    def template(self) -> str:
        return (DATA / "templates" / f"{self.template_name}.jinja").read_text(encoding="utf-8")


PLAIN = {"temperature": 0.7, "top_p": 0.8, "top_k": 20}
THINKING = {"temperature": 1.0, "top_p": 0.95, "top_k": 20}

# By the start of a manifest's name. The first that matches applies.
FAMILIES = {
    "Qwen2.5-": Family("Qwen2.5-0.5B-Instruct", "Qwen2.5-Instruct", "Qwen2.5", PLAIN | {"repetition_penalty": 1.1}),
    "Qwen3-VL-": Family("Qwen3-VL-2B-Instruct", "Qwen3-VL-Instruct", "Qwen3-VL", PLAIN),
    "Qwen3-": Family("Qwen3-4B", "Qwen3", "Qwen3", THINKING | {"temperature": 0.6}),
    "Qwen3.5-0.8B": Family("Qwen3.5-0.8B", "Qwen3.5-0.8B", "Qwen3.5", THINKING),
    "Qwen3.5-2B": Family("Qwen3.5-2B", "Qwen3.5-0.8B", "Qwen3.5", THINKING),
    "Qwen3.5-35B-A3B": Family("Qwen3.6-35B-A3B", "Qwen3.5-4B", "Qwen3.5", THINKING),
    "Qwen3.5-": Family("Qwen3.5-4B", "Qwen3.5-4B", "Qwen3.5", THINKING),
    "Qwen3.6-35B-A3B": Family("Qwen3.6-35B-A3B", "Qwen3.6", "Qwen3.5", THINKING),
}


def family_of(manifest: Manifest) -> Family:
    for start, family in FAMILIES.items():
        if manifest.name.startswith(start):
            return family
    raise ValueError(f"{manifest.name} is of no known family; add one to {__file__}")
