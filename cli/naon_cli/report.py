"""`naon score --report`: one HTML page that loads nothing and runs nothing."""

import hashlib
from dataclasses import dataclass, replace
from importlib import resources
from typing import Any

import jinja2

from naon.jobs.annotating import Outcome
from naon.jobs.job import Job
from naon.jobs.tally import SAMPLES_A_BAND, Meter
from naon.scoring.verdict import REASONS
from naon.tasks.score import BANDS, ScoreTask, band_of
from naon.text.tokenizing import normalise

_SHOWN_SENTENCES = 12
_SHOWN_CHARACTERS = 400


@dataclass
class ScoreReport:
    path: str

    def task(self, task: ScoreTask) -> ScoreTask:
        return replace(task, transitions=True)

    def sample(self, outcome: Outcome, task: ScoreTask, kept: list[Any]) -> dict[str, Any] | None:
        """The sentences around the weakest, each with the probability of the way to it."""
        record, result, band = outcome.record, outcome.result, band_of(outcome.result.score)
        place = f"{record.file.rpartition('/')[2]}:{record.line}:".encode(errors="replace")
        key = hashlib.blake2b(place + record.raw[:200], digest_size=8).hexdigest()
        if sum(one["band"] == band and one["key"] <= key for one in kept) >= SAMPLES_A_BAND:
            return None
        name, given = f"{record.file}:{record.line}", outcome.given(task)
        if isinstance(own := record.fields.get("id"), str | int):
            name += f", id {own}"
        last_start = len(given) - _SHOWN_SENTENCES
        start = max(0, min((result.weakest or 0) - _SHOWN_SENTENCES // 2, last_start))
        shown = slice(start, start + _SHOWN_SENTENCES)
        return {
            "band": band,
            "key": key,
            "name": _clipped(name),
            "score": result.score,
            "reason": result.reason,
            "length": len(given),
            "start": start,
            "sentences": list(map(_clipped, given[shown])),
            "transitions": [None, *(result.transitions or [None] * len(given))][shown],
            "outlier": result.outlier,
            "foreign": result.foreign,
        }

    def page(self, job: Job, meter: Meter, fingerprint: str) -> str:
        environment = jinja2.Environment(
            autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
        )
        template = resources.files("naon_cli").joinpath("report.html").read_text("utf-8")
        counts, samples = meter.tally.counts, meter.tally.samples
        histogram = list(job.task.histogram(counts).values())
        bands = [
            {
                "low": band / BANDS,
                "high": (band + 1) / BANDS,
                "count": count,
                "kept": sum(histogram[band:]),
                "samples": [sample for sample in samples if sample["band"] == band],
            }
            for band, count in enumerate(histogram)
        ]
        return environment.from_string(template).render(
            job=job,
            counts=counts,
            histogram=histogram,
            fingerprint=fingerprint,
            bands=bands,
            reasons=REASONS,
            scored=sum(histogram),
            unscored=[sample for sample in samples if sample["score"] is None],
        )


def _clipped(text: str) -> str:
    return normalise(text[:_SHOWN_CHARACTERS]) + ("…" if len(text) > _SHOWN_CHARACTERS else "")
