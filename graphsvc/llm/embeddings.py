"""The optional sentence embedding model, which matches requests that have the same meaning in different words."""

from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from graphsvc.domain.errors import InvalidInputError, UnavailableError

REPOSITORY = "Xenova/all-MiniLM-L6-v2"
FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
MAX_TOKENS = 128
PROJECTION_COUNT, CODE_LENGTH = 2048, 64


class SentenceModel:
    def __init__(self, source: str, cache: Path) -> None:
        """`source` is a directory that contains `FILES`, or `on` to download the default model into `cache`."""
        if source != "on" and not Path(source).is_dir():
            raise InvalidInputError(
                f"GRAPHSVC_EMBEDDINGS must be `on` or a model's directory, and {source} is neither."
            )
        if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
            raise UnavailableError("GRAPHSVC_EMBEDDINGS needs the `embeddings` extra: `uv sync --extra embeddings`.")
        self._source, self._cache = source, cache

    def compute_codes(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        """Return a sparse code for each text: the indexes of its `CODE_LENGTH` largest random projections.

        Similar texts share most indexes, so codes can be indexed and compared like terms.
        """
        vectors = np.array([self._embed_text(text) for text in texts])
        # The legacy generator, because its numbers never change between releases and codes are stored.
        scores = vectors @ np.random.RandomState(0).standard_normal((vectors.shape[1], PROJECTION_COUNT))
        return [tuple(sorted(row)) for row in np.argsort(scores)[:, -CODE_LENGTH:].tolist()]

    def _embed_text(self, text: str) -> Any:
        """Embed one text. There is no batching, since a quantized model's output depends on the rest of the batch."""
        session, tokenizer = self._session_and_tokenizer
        ids = np.array([tokenizer.encode(text).ids[:MAX_TOKENS]])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        return session.run(None, inputs)[0][0].mean(axis=0)

    @cached_property
    def _session_and_tokenizer(self) -> tuple[Any, Any]:
        import onnxruntime
        from huggingface_hub import hf_hub_download
        from tokenizers import Tokenizer

        def locate(file: str) -> str:
            if self._source != "on":
                return str(Path(self._source, file))
            return str(hf_hub_download(REPOSITORY, file, cache_dir=self._cache / "models"))

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        try:
            model, vocabulary = map(locate, FILES)
            tokenizer = Tokenizer.from_file(vocabulary)
            tokenizer.padding = None
            return onnxruntime.InferenceSession(model, options), tokenizer.compile()
        except Exception as error:
            raise UnavailableError(f"The sentence model could not be loaded: {error}") from error
