"""Stands in for NVIDIA's libtorch backend, in the tritonserver wheel that lacks it.

Triton's Python backend runs this for every `pytorch_libtorch` model. It keeps the real backend's
rules on names and types, so a repository that loads here needs no change there.
"""

import json
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
import triton_python_backend_utils as pb_utils

from naon.backends.local.cores import usable_cores


def _index(name: str) -> int:
    _, marker, index = name.rpartition("__")
    if not (marker and index.isdecimal()):
        raise ValueError(f'"{name}" is neither an argument of forward nor named <name>__<index>')
    return int(index)


def _choose_device(args: dict[str, str]) -> tuple[str, str | None]:
    """The device, and a warning if it isn't the one that Triton chose."""
    if args["model_instance_kind"] != "GPU":
        return "cpu", None
    if torch.cuda.is_available():
        return f"cuda:{args['model_instance_device_id']}", None
    folder = Path(args["model_repository"])
    problem = (
        f"torch {torch.__version__} can't use this machine's GPU; "
        "install a CUDA build of torch that suits the driver"
    )
    # Triton has filled in an automatic kind by now, so only the file says what was asked for.
    if re.search(r"^[^#\n]*\bKIND_GPU\b", (folder / "config.pbtxt").read_text(), re.MULTILINE):
        raise RuntimeError(f"{folder.name} asks for a GPU, but {problem}")
    return "cpu", f"{folder.name} runs on the CPU, since {problem}"


class TritonPythonModel:
    def initialize(self, args: dict[str, str]) -> None:
        config = json.loads(args["model_config"])
        settings = {key: value["string_value"] for key, value in config["parameters"].items()}
        threads = int(settings.get("INTRA_OP_THREAD_COUNT", 0))
        torch.set_num_threads(threads or min(torch.get_num_threads(), usable_cores()))
        self._optimised = settings.get("DISABLE_OPTIMIZED_EXECUTION") != "true"
        self._batched = config["max_batch_size"] > 0
        self._device, self._warning = _choose_device(args)
        file = Path(args["model_repository"], args["model_version"], "model.pt")
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", message=r".*torch\.jit")
            self._module = torch.jit.load(file, map_location=self._device).eval()
        arguments = [argument.name for argument in self._module.forward.schema.arguments[1:]]
        names = [tensor["name"] for tensor in config["input"]]
        if len(names) != len(arguments):
            raise ValueError(f"the config has {len(names)} inputs; forward takes {len(arguments)}")
        self._inputs = arguments if set(names) == set(arguments) else sorted(names, key=_index)
        self._outputs = [
            (tensor["name"], _index(tensor["name"]), tensor["data_type"])
            for tensor in config["output"]
        ]

    def execute(self, requests: list[Any]) -> list[Any]:
        """A dynamic batch is one call of the module, and fails as a whole."""
        if self._warning:
            pb_utils.Logger.log_warn(self._warning)
            self._warning = None
        try:
            columns = [
                [pb_utils.get_input_tensor_by_name(r, name).as_numpy() for r in requests]
                for name in self._inputs
            ]
            outputs = self._forward([np.concatenate(column) for column in columns])
        except Exception as error:
            failure = pb_utils.TritonError(f"PyTorch execute failure: {error}")
            return [pb_utils.InferenceResponse(error=failure) for _ in requests]
        responses, start = [], 0
        for first in columns[0]:
            rows = slice(start, start + len(first)) if self._batched else slice(None)
            tensors = [pb_utils.Tensor(name, array[rows]) for name, array in outputs.items()]
            responses.append(pb_utils.InferenceResponse(tensors))
            start += len(first)
        return responses

    def _forward(self, arrays: list[np.ndarray]) -> dict[str, np.ndarray]:
        with torch.inference_mode(), torch.jit.optimized_execution(self._optimised):
            results = self._module(*(torch.from_numpy(a).to(self._device) for a in arrays))
        results = results if isinstance(results, tuple) else (results,)
        outputs = {}
        for name, index, kind in self._outputs:
            outputs[name] = results[index].contiguous().cpu().numpy()
            if outputs[name].dtype != pb_utils.triton_string_to_numpy(kind):
                raise TypeError(f"the config expects {kind} for {name}, not {outputs[name].dtype}")
        return outputs
