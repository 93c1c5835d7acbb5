"""What `fast` races: its own base, all-MiniLM-L6-v2, only embedding, in ONNX Runtime's int8."""

import time
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from naon.manifest import Manifest

BATCH = 32


class Embedder:
    """Its graph is fused for BERT, then quantised. It cuts sentences where `fast` does."""

    def __init__(self, fast: Manifest, folder: Path) -> None:
        # These are no dependencies of the project, so `--help` must work without them.
        import onnx
        import onnxruntime
        from onnxruntime.quantization import QuantType, quantize_dynamic
        from onnxruntime.transformers.optimizer import optimize_model

        fused, rounded = folder / "fused.onnx", folder / "int8.onnx"
        plain = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
        optimize_model(plain, "bert", num_heads=12, hidden_size=384).save_model_to_file(str(fused))
        extra = {"DefaultTensorType": onnx.TensorProto.FLOAT}
        quantize_dynamic(fused, rounded, weight_type=QuantType.QInt8, extra_options=extra)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(rounded, options, ["CPUExecutionProvider"])
        self._tokenizer = Tokenizer.from_str(fast.tokenizer)
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(fast.max_sentence_tokens)

    def cpu_seconds(self, sentences: list[str]) -> float:
        """To tokenize them, sort them all by length, and embed them."""
        started = time.process_time()
        rows = [encoding.ids for encoding in self._tokenizer.encode_batch_fast(sentences)]
        rows.sort(key=len, reverse=True)
        for first in range(0, len(rows), BATCH):
            self._embed(rows[first : first + BATCH])
        return time.process_time() - started

    def _embed(self, rows: list[list[int]]) -> np.ndarray:
        ids, mask = np.zeros((2, len(rows), len(rows[0])), np.int64)
        for index, row in enumerate(rows):
            ids[index, : len(row)], mask[index, : len(row)] = row, 1
        feed = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
        summed = mask[:, None].astype(np.float32) @ self._session.run(None, feed)[0]
        return summed[:, 0] / mask.sum(axis=1, keepdims=True)
