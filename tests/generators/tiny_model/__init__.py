"""Trains tests/data/tiny-qwen3.5. `tasks`, `tools`, `noise`, `pictures` and `template` need no torch."""
