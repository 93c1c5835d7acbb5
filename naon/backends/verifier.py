"""The verifier: a small language model that says how likely a text is.

Importing this doesn't import torch.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from naon.backends.reasons import error_reason
from naon.errors import NaonError
from naon.matching import Floats
from naon.storage.cache import download_cause

DEFAULT = "HuggingFaceTB/SmolLM2-135M"
REVISIONS = {DEFAULT: "93efa2f097d58c2a74874c7e644dbc9b0cee75a2"}
MAX_TOKENS = 1024
# A pass ends with the text that takes it past this many. Attention is quadratic in them.
_PASS_TOKENS = 512

Tokens = tuple[int, ...]


class Verifier:
    """Safe to share between threads."""

    def __init__(self, model: Any, tokenizer: Any) -> None:
        self._model, self._tokenizer = model, tokenizer
        self._start = tokenizer.bos_token_id or tokenizer.eos_token_id or 0
        self._most = min(MAX_TOKENS, getattr(model.config, "max_position_embeddings", MAX_TOKENS))

    def log_likelihoods(self, texts: Sequence[str]) -> Floats:
        """Of each text's first `MAX_TOKENS` tokens. A prefix that several share is read once."""
        rows = self.encode(texts)
        found: dict[Tokens, float] = {}
        for tokens, parents, ends in _tries(sorted(set(rows))):
            totals = self._read(tokens, parents)
            found |= {row: totals[node] for row, node in ends.items()}
        return np.array([found[row] for row in rows])

    def continuations(self, pairs: Sequence[tuple[str, str]]) -> Floats:
        """The log-likelihood of each pair's second text, which may go on with the first's word."""
        texts = [text for first, second in pairs for text in (first + second, first)]
        both = self.log_likelihoods(texts)
        return both[::2] - both[1::2]

    def encode(self, texts: Sequence[str]) -> list[Tokens]:
        # Tokenizers refuse half a surrogate pair, which JSON allows.
        texts = [text[: 16 * MAX_TOKENS].encode(errors="replace").decode() for text in texts]
        rows = self._tokenizer(texts, add_special_tokens=False).input_ids if texts else []
        return [(self._start, *row)[: self._most] for row in rows]

    def _read(self, tokens: list[int], parents: list[int]) -> list[float]:
        """The log-likelihood of the path to each node of a trie. A node sees only its path."""
        import torch

        sees = np.eye(len(tokens), dtype=bool)
        for node, parent in enumerate(parents[1:], 1):
            sees[node] |= sees[parent]
        model, device = self._model, self._model.device
        with torch.inference_mode():
            ids, seen = torch.tensor(tokens, device=device), torch.from_numpy(sees).to(device)
            mask = torch.where(seen, 0, torch.finfo(model.dtype).min)[None, None]
            places = seen.sum(dim=1)[None] - 1
            logits = model(ids[None], attention_mask=mask, position_ids=places).logits[0]
            steps = logits[parents, ids] - logits.logsumexp(dim=1)[parents]
        return (sees[:, 1:] @ steps[1:].cpu().double().numpy()).tolist()


def _tries(rows: list[Tokens]) -> Iterator[tuple[list[int], list[int], dict[Tokens, int]]]:
    """Sorted rows as tries: each node's token and parent, and the node at which each row ends."""
    nodes: dict[tuple[int, int], int] = {}
    ends: dict[Tokens, int] = {}
    for count, row in enumerate(rows, 1):
        node = -1
        for token in row:
            node = nodes.setdefault((node, token), len(nodes))
        ends[row] = node
        if len(nodes) >= _PASS_TOKENS or count == len(rows):
            yield [token for _, token in nodes], [parent for parent, _ in nodes], ends
            nodes, ends = {}, {}


def verifier_name(name: str | None = None) -> str:
    return name or os.environ.get("NAON_VERIFIER") or DEFAULT


def load_verifier(name: str | None = None, device: str | None = None) -> Verifier:
    """By hub id or folder, once in each process. Raises `NaonError` if it can't be had."""
    return _load(verifier_name(name), device)


@cache
def _load(name: str, device: str | None) -> Verifier:
    try:
        from naon.backends.local.precision import choose_device

        verifier = Verifier(*_fetched(name, choose_device(device)))
        texts = ["a pie, a hat", "a map, a key"]
        alone = [verifier.log_likelihoods([text])[0] for text in texts]
        if not np.allclose(verifier.log_likelihoods(texts), alone, atol=0.01):
            raise ValueError("it ignores the attention mask; use a model such as Llama or GPT-2")
    except NaonError:
        raise
    # The hub, its HTTP client and the readers of weights share no base class.
    except Exception as error:
        raise NaonError(f'can\'t load the verifier "{name}": {error_reason(str(error))}') from error
    return verifier


def _fetched(name: str, device: Any) -> tuple[Any, Any]:
    """The model and its tokenizer. The hub is asked only if its cache lacks them."""
    from huggingface_hub import snapshot_download
    from transformers import AutoModelForCausalLM, AutoTokenizer
    from transformers.utils import logging as messages

    messages.set_verbosity_error()
    messages.set_tqdm_hook(lambda bar, args, options: bar(*args, **options | {"disable": True}))

    def opened(folder: str | Path) -> tuple[Any, Any]:
        own = {"local_files_only": True, "trust_remote_code": False}
        model = AutoModelForCausalLM.from_pretrained(folder, dtype="float32", **own)
        model.config.use_cache = False
        tokenizer = AutoTokenizer.from_pretrained(folder, split_special_tokens=True, **own)
        return model.to(device), tokenizer

    if (folder := Path(name).expanduser()).is_dir():
        return opened(folder)
    if name.startswith((".", "/", "~")):
        raise ValueError("no such folder")
    files = ["*.json", "*.txt", "*.safetensors"]
    wanted: dict[str, Any] = {"revision": REVISIONS.get(name), "allow_patterns": files}
    with suppress(OSError, ValueError):
        return opened(snapshot_download(name, local_files_only=True, **wanted))
    try:
        fetched = snapshot_download(name, **wanted)
    except Exception as error:
        raise ValueError(f"it couldn't be fetched ({download_cause(error)})") from error
    return opened(fetched)
