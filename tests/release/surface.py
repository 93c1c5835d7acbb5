"""The public surface as short statements, so that whatever is lost can be named in a line.

Each function runs in a copy of the fixtures.
"""

import dataclasses
import inspect
import json
import re
import tomllib
from pathlib import Path
from typing import get_args
from unittest.mock import patch

import typer
from google.protobuf import text_format
from tritonclient.grpc import model_config_pb2

import naon as package
from naon_cli.main import main, order_main
from outputs import load
from release.running import naon, succeed

PLAIN = "--model models/plain --precision fp32"


def commands():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    yield from (f"program {name}" for name in project["scripts"])
    yield from (f"extra {name}" for name in project["optional-dependencies"] if name != "dev")
    root = _parser(main)
    named = {f"naon {name}": command for name, command in root.commands.items()}
    for name, command in {"naon": root, "naon-order": _parser(order_main), **named}.items():
        yield from _command(name, command)
    for flag in ("-h", "--help"):
        yield f"naon {flag} exits with {naon(flag).status}"


def _parser(program):
    """What the program would parse its arguments with."""
    with patch.object(typer.Typer, "__call__", autospec=True) as called:
        naon("", program)
    return typer.main.get_command(called.call_args.args[0])


def _command(name, command):
    required = []
    for parameter in command.params:
        positional = parameter.param_type_name == "argument"
        flag = parameter.metavar if positional else max(parameter.opts, key=len)
        spellings = [flag] if positional else [*parameter.opts, *parameter.secondary_opts]
        takes = {1: "a value", -1: "any number of values"}.get(parameter.nargs)
        if getattr(parameter, "is_flag", False):
            takes = "no value"
        yield f"{name} {flag} takes {takes or f'{parameter.nargs} values'}"
        yield from (f"{name} {flag} is also {other}" for other in spellings if other != flag)
        # Typer's releases keep the choices in different places, but all show them in the help.
        usage, _ = parameter.get_help_record(typer.Context(command)) or ("", "")
        for choices in re.findall(r"[\w-]+(?:\|[\w-]+)+(?=[>\]])", usage):
            yield from (f"{name} {flag} may be {choice}" for choice in choices.split("|"))
        if parameter.multiple:
            yield f"{name} {flag} can be repeated"
        if parameter.required:
            required.append(flag)
        else:
            yield f"{name} {flag} defaults to {_default(parameter)}"
    # In one statement, since a new required flag breaks every existing command line.
    yield f"{name} requires {', '.join(sorted(required)) or 'nothing'}"


def _default(parameter):
    """A training option is None unless given, and its help states the number that then holds."""
    value = parameter.default
    if value is None and (stated := re.search(r"Default: (\d[\d.e-]*)\.$", parameter.help or "")):
        value = float(stated[1])
    return f"{value:g}" if isinstance(value, float) else json.dumps(value)


def exit_statuses():
    lines = [
        "--version",
        f"order data/val.jsonl {PLAIN}",
        f"order data/mixed.jsonl {PLAIN}",
        f"score data/mixed.jsonl {PLAIN}",
        f"order data/mixed.jsonl {PLAIN} --on-error skip",
        f"order data/mixed.jsonl {PLAIN} --on-error stop",
        f"order data/mixed.jsonl {PLAIN} --max-error-rate 0.5",
        f"order data/absent.jsonl {PLAIN}",
        f"order data/val.jsonl {PLAIN} -o data/test.jsonl",
        f"order data/val.jsonl {PLAIN} --resume --overwrite",
        "order data/val.jsonl --no-such-flag",
        "no-such-command",
        "train --out new",
        "eval",
        "export --model models/packed --out repository",
    ]
    return [f"naon {line} exits with {naon(line).status}" for line in lines]


def output_keys():
    for command in ("order", "score"):
        for record in naon(f"{command} data/mixed.jsonl {PLAIN}").records:
            yield from _keys(f"{command}: naon", record["naon"])
        naon(f"{command} data/mixed.jsonl {PLAIN} -o {command}.parquet")
        yield from _keys(f"{command} to Parquet: naon", load(f"{command}.parquet")[0]["naon"])
    run = succeed(
        f"eval data/test.jsonl {PLAIN} --against models/packed --json --save-predictions new.jsonl"
    )
    yield from _keys("eval: summary", json.loads(run.out))
    yield from _keys("eval: predictions", load("new.jsonl"))


def _keys(path, value):
    if isinstance(value, list):
        for item in value:
            yield from _keys(f"{path}[]", item)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{path}.{key}"
            yield from _keys(f"{path}.{key}", item)


def python_names():
    yield f"naon.__version__ is a {type(package.__version__).__name__}"
    for name in package.__all__:
        kind = getattr(package, name)
        yield f"naon.{name}"
        for base in (Exception, ValueError, package.NaonError):
            if kind is not base and issubclass(kind, base):
                yield f"{name} is a {base.__name__}"
        if dataclasses.is_dataclass(kind):
            yield from (f"{name} has the field {field.name}" for field in dataclasses.fields(kind))
            yield from _signature(name, kind)
        if not issubclass(kind, Exception):
            yield from _members(name, kind)


def _members(name, kind):
    for member, value in inspect.getmembers(kind):
        if member.startswith("_") and member not in ("__enter__", "__exit__"):
            continue
        if isinstance(value, property):
            yield f"{name}.{member} is a property"
        elif callable(value):
            yield f"{name}.{member} is a method"
            if not member.startswith("_"):
                yield from _signature(f"{name}.{member}", value)


def _signature(name, function):
    parameters = [
        parameter
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self" and parameter.kind != parameter.VAR_KEYWORD
    ]
    for index, parameter in enumerate(parameters):
        if parameter.kind != parameter.KEYWORD_ONLY:
            yield f"{name} takes {parameter.name} at position {index}"
        if parameter.kind != parameter.POSITIONAL_ONLY:
            default = "" if parameter.default is parameter.empty else repr(parameter.default)
            yield f"{name} takes {parameter.name}={default}"
    # The keys of `**options: Unpack[SomeTypedDict]` show no defaults.
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind == parameter.VAR_KEYWORD:
            for keys in get_args(parameter.annotation):
                yield from (f"{name} takes {key}=?" for key in keys.__annotations__)
    required = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
    yield f"{name} requires {', '.join(required) or 'nothing'}"


def triton_tensors():
    succeed("export --model models/plain --out new-repository --text")
    for path in Path("new-repository").glob("*/config.pbtxt"):
        config = text_format.Parse(path.read_text(), model_config_pb2.ModelConfig())
        batch = ["B"] if config.max_batch_size else []
        for side in ("input", "output"):
            for tensor in getattr(config, side):
                kind = model_config_pb2.DataType.Name(tensor.data_type)
                shape = ", ".join(map(str, [*batch, *tensor.dims]))
                yield f"{config.name} has the {side} {tensor.name}, {kind} [{shape}]"
        required = sorted(tensor.name for tensor in config.input if not tensor.optional)
        yield f"{config.name} requires {', '.join(required)}"


PARTS = {
    part.__name__: part
    for part in (commands, exit_statuses, output_keys, python_names, triton_tensors)
}
