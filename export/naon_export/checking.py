"""Comparing a running server's answers with the references stored at export."""

import asyncio
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from naon.backends.batching import pad
from naon.backends.protocol import BatchError
from naon.backends.remote import RemoteBackend
from naon.backends.remote.address import Address
from naon.backends.remote.balancing import advice
from naon.backends.remote.discovery import look_up
from naon.backends.remote.transports import Failure
from naon.backends.remote.wire import Export, Reference
from naon.engine import Engine
from naon.errors import NaonError, UsageError
from naon.text.tokenizing import Tokens


@dataclass(frozen=True)
class Checked:
    url: str
    """With the IP address, if its name has several."""
    export: Export
    difference: float
    """The largest, between any probability and its reference."""


def check_servers(engine: Engine) -> Iterator[Checked]:
    """Each address that passes. Then a `NaonError` names all that didn't, or that disagree."""
    addresses, failures, models = [], [], {}
    for server in map(Address.parse, engine.server or ()):
        try:
            addresses += asyncio.run(look_up(server))
        except Failure as failure:
            failures.append(advice(server, failure, engine.server_model))
    for address in addresses:
        try:
            checked = _check(address, engine)
        except UsageError:
            raise
        except NaonError as error:
            failures.append(str(error))
        else:
            models[checked.export.manifest.fingerprint] = checked.url
            yield checked
    if len(models) > 1:
        found = ", ".join(f"{url} has {model}" for model, url in models.items())
        failures.append(f"the servers have different models: {found}; finish the rollout")
    if failures:
        raise NaonError(". Also, ".join(failures))


def _check(address: Address, engine: Engine) -> Checked:
    """Send each reference alone and all in one batch. Raises `NaonError` for a wrong answer."""
    backend = RemoteBackend([address], **replace(engine, retry_for=0).connection)
    url, export = address.label, backend.export
    groups = [export.references, *([reference] for reference in export.references)]
    # Twice, to reach more than one instance of each model.
    groups *= 2
    differences = []
    with closing(backend):
        if export.target == "cuda" and backend.on_cpu:
            raise NaonError(
                f"{url} runs a --target cuda export on its CPU, which is slow; "
                "give the server a GPU that it can use, or export with --target portable"
            )
        futures = [backend.submit(pad([_tokens(one) for one in group])) for group in groups]
        for group, future in zip(groups, futures, strict=True):
            try:
                answers = future.result()
            except BatchError as error:
                raise NaonError(f"{url} failed on a reference ({error}); see its log") from error
            for reference, scores in zip(group, answers, strict=True):
                n = len(reference.sentence_lengths)
                differences.append(abs(np.exp(scores[:, :n, :n]) - np.exp(reference.scores)).max())
    difference = float(np.max(differences))
    if not difference <= export.tolerance:
        raise NaonError(
            f"{url} answers wrongly: a probability is {difference:.3g} from its reference, and "
            f"target {export.target} allows {export.tolerance:g}; export the model again, "
            "or try --target portable"
        )
    return Checked(url, export, difference)


def _tokens(reference: Reference) -> Tokens:
    ids = iter(reference.input_ids)
    return Tokens([list(islice(ids, length)) for length in reference.sentence_lengths], [])
