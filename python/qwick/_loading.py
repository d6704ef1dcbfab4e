"""Loads a model, with progress bars."""

import os
import weakref
from typing import Any

from . import _native

SMALLEST_BAR_BYTES = 4 << 20

_models: "weakref.WeakSet[_native.Model]" = weakref.WeakSet()


def _keep_models() -> None:
    """Freeing one waits for its threads, which a forked process lacks."""
    for model in _models:
        model.keep_for_ever()


os.register_at_fork(after_in_child=_keep_models)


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
        model = _native.Model(options, show)
        _models.add(model)
        return model
    finally:
        for bar in bars.values():
            bar.close()
