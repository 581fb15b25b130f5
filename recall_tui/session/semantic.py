"""Similarity of meaning, from a small local ONNX model. It needs the `semantic` extra."""

from __future__ import annotations

import os
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from recall_tui.errors import RecallError
from recall_tui.records import Session
from recall_tui.store import Store
from recall_tui.text import well_formed

DEFAULT_MODEL = "Xenova/all-MiniLM-L6-v2"

_FILES = ("onnx/model.onnx", "tokenizer.json")
_MODEL_TOKENS = 256
_READ_CHARS = 2_000
_BATCH = 32


def similarities(store: Store, session: Session, query: str, limit: int) -> dict[int, float]:
    """By seq, how much nearer to `query` the nearest turns are than the first one that is left out."""
    name = os.environ.get("RECALL_TUI_EMBEDDING_MODEL") or DEFAULT_MODEL
    model = _load(name)
    vectors = store.search.vectors(session.key, name)
    while turns := store.turns.between(session.key, len(vectors) + 1, len(vectors) + _BATCH):
        made = [row.tobytes() for row in model.embed([store.turns.text(turn) for turn in turns])]
        store.search.add_vectors(session.key, name, len(vectors) + 1, made)
        vectors += made
    if not vectors:
        return {}
    scores = model.numpy.frombuffer(b"".join(vectors), "float32").reshape(len(vectors), -1) @ model.embed([query])[0]
    nearest = scores.argsort()[::-1][:limit]
    return {int(index) + 1: float(scores[index] - scores[nearest[-1]]) for index in nearest}


class _Model:
    def __init__(self, name: str) -> None:
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        try:
            self.numpy, runtime, tokenizers = map(import_module, ("numpy", "onnxruntime", "tokenizers"))
            hub = import_module("huggingface_hub")
        except ImportError as error:
            raise RecallError(
                f"Semantic search needs {error.name}. Install the extra: pip install '.[semantic]'."
            ) from error
        try:
            weights, vocabulary = (_locate(hub, name, file) for file in _FILES)
            runtime.disable_telemetry_events()
            self._session = runtime.InferenceSession(weights)
            tokenizer = tokenizers.Tokenizer.from_file(vocabulary)
        except Exception as error:  # Each of these libraries has its own errors.
            remedy = f"Set RECALL_TUI_EMBEDDING_MODEL to a folder or repository with {' and '.join(_FILES)}."
            raise RecallError(f"Cannot load the embedding model {name} ({error}). {remedy}") from error
        tokenizer.truncation, tokenizer.padding = tokenizers.Truncation(max_length=_MODEL_TOKENS), tokenizers.Padding()
        self._tokenizer = tokenizer.compile()

    def embed(self, texts: list[str]) -> Any:
        """Unit vectors: the mean over each text's tokens."""
        numpy = self.numpy
        encoded = self._tokenizer.encode_batch([well_formed(text[:_READ_CHARS]) for text in texts])
        ids, mask = (
            numpy.array([getattr(each, part) for each in encoded], "int64") for part in ("ids", "attention_mask")
        )
        inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": ids * 0}
        states = self._session.run(None, {each.name: inputs[each.name] for each in self._session.get_inputs()})[0]
        summed = (states * mask[:, :, None]).sum(axis=1)
        return (summed / numpy.linalg.norm(summed, axis=1, keepdims=True)).astype("float32")


def _locate(hub: Any, name: str, file: str) -> str:
    """The network is used only for a file that is not on this machine yet."""
    if Path(name).is_dir():
        return str(Path(name, file))
    cached = hub.try_to_load_from_cache(name, file)
    return cached if isinstance(cached, str) else str(hub.hf_hub_download(name, file))


_load = cache(_Model)
