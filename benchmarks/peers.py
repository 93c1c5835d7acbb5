"""What NAON races: a sentence encoder that only embeds, and bare matrix multiplication."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from transformers import AutoModel, AutoTokenizer
from transformers.utils import logging

from naon.config import TransformerConfig
from naon.models.int8 import Int8Product

Embed = Callable[[np.ndarray, np.ndarray], np.ndarray]
MINILM_ONNX = "Xenova/all-MiniLM-L6-v2"


def transformers_fp32(base: str, device: str) -> Embed:
    logging.disable_progress_bar()
    model = AutoModel.from_pretrained(base, dtype=torch.float32).eval()
    encoder = (model.encoder if model.config.is_encoder_decoder else model).to(device)

    @torch.inference_mode()
    def embed(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
        given, keep = (torch.from_numpy(array).to(device) for array in (ids, mask))
        hidden = encoder(input_ids=given, attention_mask=keep).last_hidden_state
        return (keep[:, None].float() @ hidden).cpu().numpy()

    return embed


def onnx_int8(folder: Path) -> Embed:
    """all-MiniLM-L6-v2 with its graph fused for BERT, then quantised dynamically."""
    import onnx
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from onnxruntime.quantization import QuantType, quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    fused, rounded = folder / "fused.onnx", folder / "int8.onnx"
    plain = hf_hub_download(MINILM_ONNX, "onnx/model.onnx")
    optimize_model(plain, "bert", num_heads=12, hidden_size=384).save_model_to_file(str(fused))
    extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(fused, rounded, weight_type=QuantType.QInt8, extra_options=extra)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(rounded, options, ["CPUExecutionProvider"])

    def embed(ids: np.ndarray, mask: np.ndarray) -> np.ndarray:
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        return mask[:, None].astype(np.float32) @ session.run(None, feed)[0]

    return embed


class Embedder:
    """Tokenizes, sorts by length and embeds, with one single-threaded batch on each core."""

    def __init__(self, embed: Embed, base: str, cut: int, cores: int, batch: int) -> None:
        self._embed, self._cores, self._batch = embed, cores, batch
        self._tokenizer = AutoTokenizer.from_pretrained(base).backend_tokenizer
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(cut)

    def tokens(self, sentences: list[str]) -> list[list[int]]:
        return [encoding.ids for encoding in self._tokenizer.encode_batch_fast(sentences)]

    def seconds(self, sentences: list[str]) -> float:
        started = time.perf_counter()
        rows = sorted(self.tokens(sentences), key=len, reverse=True)
        batches = [rows[first : first + self._batch] for first in range(0, len(rows), self._batch)]
        with ThreadPoolExecutor(self._cores, "peer", torch.set_num_threads, (1,)) as pool:
            list(pool.map(self._run, batches))
        return time.perf_counter() - started

    def _run(self, rows: list[list[int]]) -> np.ndarray:
        ids, mask = np.zeros((2, len(rows), len(rows[0])), np.int64)
        for index, row in enumerate(rows):
            ids[index, : len(row)], mask[index, : len(row)] = row, 1
        return self._embed(ids, mask)[:, 0] / mask.sum(axis=1, keepdims=True)


def int8_limit(shape: TransformerConfig, cores: int) -> float:
    """Tokens a second, if the encoder's linear layers in int8 were all the work."""
    width, inner, rows, rounds = shape.width, shape.ffn_width, 1024, 6 * shape.layers
    sizes = [(3 * width, width), (width, width), (inner, width), (width, inner)]
    products = [Int8Product(torch.randn(size), torch.zeros(size[0]), 128, 8) for size in sizes]
    inputs = [torch.randint(256, (rows, size[1]), dtype=torch.uint8) for size in sizes]

    def multiply(_: int) -> None:
        for product, codes in zip(products, inputs, strict=True):
            product(codes, torch.bfloat16)

    with ThreadPoolExecutor(cores, "limit", torch.set_num_threads, (1,)) as pool:
        list(pool.map(multiply, range(cores)))
        started = time.perf_counter()
        list(pool.map(multiply, range(cores * rounds)))
        return cores * rounds * rows / shape.layers / (time.perf_counter() - started)
