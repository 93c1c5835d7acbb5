"""The back end that runs the model in this process."""

import os
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from naon.backends.batching import Batch
from naon.backends.local.cores import usable_cores
from naon.backends.local.kernels import kernel_environment
from naon.backends.local.precision import choose_device, choose_precision, served_modules
from naon.backends.local.turns import short_turns
from naon.backends.protocol import BatchError
from naon.backends.reasons import error_reason
from naon.errors import BackendError, NaonError, option
from naon.manifest import Manifest
from naon.options import Precision
from naon.storage.folder import Model, load_model

Forward = Callable[[Tensor, Tensor], Tensor]


class LocalBackend:
    """Runs batches on worker threads. torch releases the GIL while it computes."""

    def __init__(
        self,
        forward: Forward,
        manifest: Manifest,
        device: torch.device,
        workers: int = 1,
        precision: Precision = "fp32",
    ) -> None:
        self.manifest = manifest
        self.hardware = f"{device} in {precision}"
        self.batch_tokens = 32768 if device.type == "cuda" else 1536
        self._forward = forward
        self._device = device
        self._new_pool = partial(ThreadPoolExecutor, workers, "naon", torch.set_num_threads, (1,))
        self._pool, self._pid = self._new_pool(), os.getpid()

    @classmethod
    def open(
        cls, folder: Path, device: str | None, workers: int | None, precision: Precision
    ) -> "LocalBackend":
        # Loading is thousands of small operations. Beside other busy processes, such as the other
        # shards of a job, torch's threads would wait for each other after every one.
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            return cls.of(load_model(folder, to_run=True), device, workers, precision)
        finally:
            torch.set_num_threads(threads)

    @classmethod
    def of(
        cls, model: Model, device: str | None, workers: int | None, precision: Precision
    ) -> "LocalBackend":
        where = choose_device(device)
        workers = workers or (2 if where.type == "cuda" else usable_cores())
        os.environ.update(kernel_environment(workers))
        chosen = choose_precision(model, where.type, precision)
        modules = served_modules(model, chosen, workers)
        try:
            encoder, decoder = (module.to(where) for module in modules)
        except RuntimeError as error:
            raise BackendError(
                f"can't put the model on {where} ({error_reason(str(error))}); "
                f"mend the device, or use {option('device', 'cpu')}"
            ) from error

        def forward(input_ids: Tensor, sentence_lengths: Tensor) -> Tensor:
            return decoder(encoder(input_ids, sentence_lengths), sentence_lengths)

        return cls(forward, model.manifest, where, workers, chosen)

    def submit(self, batch: Batch) -> Future[NDArray[np.float32]]:
        if self._pid != os.getpid():
            # A forked child has none of its parent's threads.
            self._pool, self._pid = self._new_pool(), os.getpid()
        try:
            return self._pool.submit(self._run, batch)
        except RuntimeError as error:
            raise NaonError("this Orderer is closed; make a new one") from error

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

    def _run(self, batch: Batch) -> NDArray[np.float32]:
        inputs = [torch.from_numpy(batch.input_ids), torch.from_numpy(batch.sentence_lengths)]
        try:
            if self._device.type == "cuda":
                inputs = [part.pin_memory().to(self._device, non_blocking=True) for part in inputs]
            with torch.inference_mode(), short_turns:
                return self._forward(*inputs).cpu().numpy()
        except RuntimeError as error:
            raise BatchError(error_reason(str(error))) from error
