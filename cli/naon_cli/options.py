"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from naon import options
from naon.corpus import choices

Field = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The field that holds the document; dots reach nested fields, and * each item.",
    ),
]
Unit = Annotated[options.Unit, Option(help="What text is split into.")]
Language = Annotated[
    str | None,
    Option(
        metavar="CODE",
        help="The text's language, such as de, instead of a guess for each document.",
    ),
]
Format = Annotated[
    choices.Format | None, Option(help="The input's format. Default: by its suffix and content.")
]
MaxRecordMib = Annotated[float, Option(metavar="N", help="A larger record is an error.")]
Decoder = Annotated[
    options.Decoder | None,
    Option(help="How scores become an order. Default: search, for the packaged models."),
]
Model = Annotated[
    str | None,
    Option(metavar="M", help="default, fast, large, multilingual, a model folder or a hub id."),
]
Device = Annotated[
    str | None, Option(metavar="D", help="cpu, cuda or cuda:N. Default: CUDA if there is one.")
]
Precision = Annotated[
    options.Precision, Option(help="The number format; auto takes the hardware's quickest.")
]
Workers = Annotated[
    int | None,
    Option(
        min=1,
        metavar="N",
        help="Batches at once: cores in process (default: all), or requests to each server.",
    ),
]
Server = Annotated[
    list[str] | None,
    Option(
        metavar="URL",
        help="A Triton server: host:port or grpcs:// (gRPC), http:// or https://. Repeatable.",
    ),
]
ServerModel = Annotated[str, Option(metavar="NAME[:VERSION]", help="The model on the server.")]
HeaderLines = Annotated[
    list[str] | None,
    Option(
        metavar="'NAME: VALUE'",
        help="Send this header to the server. Repeatable. $NAON_AUTHORIZATION sets Authorization.",
    ),
]
CaFile = Annotated[
    Path | None, Option(metavar="FILE", help="Certificates to trust for TLS to the server.")
]
Timeout = Annotated[float, Option(metavar="SECONDS", help="The deadline of one server request.")]
RetryFor = Annotated[
    float, Option(min=0, metavar="SECONDS", help="How long to retry when no server answers.")
]
MaxSentences = Annotated[int, Option(min=1, metavar="N", help="A longer document is an error.")]
To = Annotated[
    options.OutputKind | None,
    Option(help="Records with results, or the documents alone. Default: text for -o .txt or .md."),
]
Verify = Annotated[
    bool | None,
    Option(
        "--verify/--no-verify",
        help="Let a small language model check the best few answers. "
        "Default: on for repair and insert, unless with --server.",
    ),
]
Verifier = Annotated[
    str | None, Option(metavar="NAME", help="Another language model, by hub id or folder.")
]
