"""The text of each `config.pbtxt`. It depends on the name and the target, never on the model.

One config serves all of a model's versions, so every size is left open.
"""

import struct

from naon.backends.batching import MAX_BATCH_DOCUMENTS
from naon.backends.remote.wire import FORMAT, pinned_ensemble
from naon_export.targets import ALWAYS_ALLOWED_LENGTH, Target, Tuning

HEADER = "# NAON repository format "
# Each warm-up request reads as many of these lengths as it has sentences.
WARM_UP_LENGTHS = struct.pack("<i", ALWAYS_ALLOWED_LENGTH) * 128

_TENSORS = {
    "input_ids": ("INT32", [-1]),
    "sentence_lengths": ("INT32", [-1]),
    "sentences": ("FP32", [-1, -1]),
    "scores": ("FP32", [4, -1, -1]),
    "fingerprint": ("UINT8", [16]),
    "format": ("INT32", [1]),
    "manifest": ("UINT8", [-1]),
    "on_cpu": ("BOOL", [1]),
}


def header(target: Target) -> str:
    """A config's first line, by which a later export knows what it is adding to."""
    return f"{HEADER}{FORMAT}, target {target}"


def by_folder(name: str, version: int, tuning: Tuning, text: bool) -> dict[str, str]:
    """The configs that one version needs, in the order in which they are put in place."""
    encoder, decoder, manifest = f"{name}_encoder", f"{name}_decoder", f"{name}_manifest"
    pinned = pinned_ensemble(name, version)
    return {
        encoder: _step(encoder, "input_ids", "sentences", tuning.encoders, tuning),
        decoder: _step(decoder, "sentences", "scores", tuning.decoders, tuning),
        pinned: _ensemble(pinned, name, version),
        manifest: _libtorch(manifest, 0, ["format"], ["manifest", "on_cpu"], 1, tuning),
        name: _ensemble(name, name, version),
    } | ({f"{name}_text": _text(name)} if text else {})


def _tensors(side: str, names: list[str]) -> str:
    lines = []
    for name in names:
        kind, dims = _TENSORS[name.partition("__")[0]]
        lines.append(f'{side} {{ name: "{name}" data_type: TYPE_{kind} dims: {dims} }}')
    return "\n".join(lines)


def _libtorch(
    name: str, batch: int, inputs: list[str], outputs: list[str], count: int, tuning: Tuning
) -> str:
    parameters = {
        "INFERENCE_MODE": "true",
        "DISABLE_OPTIMIZED_EXECUTION": "true",
        "ENABLE_WEIGHT_SHARING": "true",
    }
    if tuning.threads:
        parameters["INTRA_OP_THREAD_COUNT"] = str(tuning.threads)
    settings = "\n".join(
        f'parameters {{ key: "{key}" value {{ string_value: "{value}" }} }}'
        for key, value in parameters.items()
    )
    return f"""\
name: "{name}"
platform: "pytorch_libtorch"
max_batch_size: {batch}
version_policy {{ all {{}} }}

{_tensors("input", inputs)}
{_tensors("output", [f"{output}__{index}" for index, output in enumerate(outputs)])}

instance_group {{ count: {count}{f" kind: {tuning.kind}" if tuning.kind else ""} }}
{settings}
"""


def _warm_up(first: str, documents: int, sentences: int, count: int) -> str:
    dims = [sentences * ALWAYS_ALLOWED_LENGTH] if first == "input_ids" else [sentences, 1]
    return f"""
model_warmup {{
  name: "{documents} of {sentences} sentences"
  batch_size: {documents}
  count: {count}
  inputs {{
    key: "{first}"
    value {{ data_type: TYPE_{_TENSORS[first][0]} dims: {dims} zero_data: true }}
  }}
  inputs {{
    key: "sentence_lengths"
    value {{ data_type: TYPE_INT32 dims: [{sentences}] input_data_file: "lengths" }}
  }}
}}
"""


def _step(name: str, first: str, output: str, count: int, tuning: Tuning) -> str:
    """Of the encoder or the decoder, which takes `first` and the lengths, in `count` instances."""
    inputs, outputs = [first, "sentence_lengths"], [output, "fingerprint"]
    return f"""\
{_libtorch(name, MAX_BATCH_DOCUMENTS, inputs, outputs, count, tuning)}
dynamic_batching {{ max_queue_delay_microseconds: {tuning.queue_microseconds} }}
{"".join(_warm_up(first, *request) for request in tuning.warm_ups)}"""


def _ensemble(called: str, name: str, version: int) -> str:
    """Its steps name their version, so it offers that version alone."""
    return f"""\
name: "{called}"
platform: "ensemble"
max_batch_size: {MAX_BATCH_DOCUMENTS}
version_policy {{ specific {{ versions: [{version}] }} }}

{_tensors("input", ["input_ids", "sentence_lengths"])}
{_tensors("output", ["scores", "fingerprint"])}

ensemble_scheduling {{
  step {{
    model_name: "{name}_encoder"
    model_version: {version}
    input_map {{ key: "input_ids" value: "input_ids" }}
    input_map {{ key: "sentence_lengths" value: "sentence_lengths" }}
    output_map {{ key: "sentences__0" value: "sentences" }}
  }}
  step {{
    model_name: "{name}_decoder"
    model_version: {version}
    input_map {{ key: "sentences" value: "sentences" }}
    input_map {{ key: "sentence_lengths" value: "sentence_lengths" }}
    output_map {{ key: "scores__0" value: "scores" }}
    output_map {{ key: "fingerprint__1" value: "fingerprint" }}
  }}
}}
"""


def _text(name: str) -> str:
    return f"""\
name: "{name}_text"
backend: "python"
max_batch_size: {MAX_BATCH_DOCUMENTS}
version_policy {{ all {{}} }}

input {{ name: "sentences" data_type: TYPE_STRING dims: [-1] allow_ragged_batch: true }}
output {{ name: "order" data_type: TYPE_INT32 dims: [-1] }}
output {{ name: "confidence" data_type: TYPE_FP32 dims: [1] }}
output {{ name: "truncated" data_type: TYPE_INT32 dims: [1] }}
output {{ name: "fingerprint" data_type: TYPE_STRING dims: [1] }}

instance_group {{ count: 2 kind: KIND_CPU }}
dynamic_batching {{}}
"""
