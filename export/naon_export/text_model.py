"""`naon_text`, for Triton's Python backend: sentences in, their order out.

It is the client's own pipeline, with a back end that calls the ensemble inside the server.
"""

from concurrent.futures import Future
from itertools import islice
from typing import Any

import numpy as np
import triton_python_backend_utils as pb_utils
from numpy.typing import NDArray

from naon.backends.batching import Batch
from naon.backends.protocol import BatchError
from naon.backends.reasons import error_reason
from naon.backends.remote import wire
from naon.errors import DocumentError, NaonError
from naon.results import Ordering
from naon.tasks.order import OrderTask
from naon.tasks.pipeline import Pipeline


def _call(model: str, version: int, inputs: wire.Tensors, outputs: list[str]) -> wire.Tensors:
    response = pb_utils.InferenceRequest(
        model_name=model,
        model_version=version,
        inputs=[pb_utils.Tensor(name, array) for name, array in inputs.items()],
        requested_output_names=outputs,
        preferred_memory=pb_utils.PreferredMemory(pb_utils.TRITONSERVER_MEMORY_CPU, 0),
    ).exec()
    if response.has_error():
        raise BatchError(error_reason(response.error().message()))
    # The arrays lie in shared memory that goes with the response.
    return {
        name: pb_utils.get_output_tensor_by_name(response, name).as_numpy().copy()
        for name in outputs
    }


class _InServer:
    def __init__(self, name: str, version: int) -> None:
        model = f"{name}_manifest"
        answer = _call(model, version, wire.MANIFEST_INPUTS, wire.MANIFEST_OUTPUTS)
        self._export, on_cpu = wire.read_manifest(answer, model)
        self.batch_tokens = wire.batch_tokens(on_cpu)
        self._ensemble = wire.pinned_ensemble(name, version)
        self.manifest = self._export.manifest
        self.hardware = "this server"

    def submit(self, batch: Batch) -> Future[NDArray[np.float32]]:
        future: Future[NDArray[np.float32]] = Future()
        try:
            inputs = self._export.inputs(batch)
            answer = _call(self._ensemble, self._export.version, inputs, ["scores", "fingerprint"])
        except BatchError as error:
            future.set_exception(error)
            return future
        if wire.read_fingerprint(answer) != self.manifest.fingerprint:
            raise NaonError(f"{self._ensemble} changed under the text model; restart the server")
        future.set_result(answer["scores"])
        return future

    def close(self) -> None:
        """It holds nothing."""


def _documents(request: Any) -> list[list[str]]:
    rows = pb_utils.get_input_tensor_by_name(request, "sentences").as_numpy()
    return [[sentence.decode(errors="replace") for sentence in row] for row in rows]


def _failed(error: Exception, code: Any) -> Any:
    return pb_utils.InferenceResponse(error=pb_utils.TritonError(str(error), code))


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        self._name = args["model_name"].removesuffix("_text")
        self._version = int(args["model_version"])
        # Other models can't be called until all have loaded.
        self._pipeline: Pipeline | None = None

    def execute(self, requests: list[Any]) -> list[Any]:
        asked = [_documents(request) for request in requests]
        try:
            self._pipeline = self._pipeline or Pipeline(_InServer(self._name, self._version))
            task = OrderTask()
            documents = [task.document(sentences, None) for rows in asked for sentences in rows]
            results = iter([result for _, result in self._pipeline.run(task, documents)])
        except NaonError as error:
            return [_failed(error, pb_utils.TritonError.UNAVAILABLE) for _ in requests]
        fingerprint = self._pipeline.manifest.fingerprint
        return [_response(list(islice(results, len(rows))), fingerprint) for rows in asked]


def _response(results: list[Ordering | DocumentError], fingerprint: str) -> Any:
    orderings = []
    for result in results:
        if isinstance(result, DocumentError):
            # Its advice names the command's flags, which this caller doesn't have.
            reason = DocumentError(str(result).partition("; ")[0])
            return _failed(reason, pb_utils.TritonError.INVALID_ARG)
        orderings.append(result)
    outputs = {
        "order": np.array([one.order for one in orderings], np.int32),
        "confidence": np.array([[one.confidence] for one in orderings], np.float32),
        "truncated": np.array([[one.truncated] for one in orderings], np.int32),
        "fingerprint": np.array([[fingerprint.encode()] for _ in orderings], object),
    }
    return pb_utils.InferenceResponse([pb_utils.Tensor(*output) for output in outputs.items()])
