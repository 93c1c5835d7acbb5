"""`naon score --report`: one HTML page that loads nothing and runs nothing."""

from importlib import resources

import jinja2

from naon.corpus import files
from naon.jobs.job import Job
from naon.jobs.samples import BINS
from naon.jobs.tally import Tally


def write_report(path: str, job: Job, tally: Tally, fingerprint: str) -> None:
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = resources.files("naon.jobs").joinpath("report.html").read_text("utf-8")
    bands = [
        {
            "low": band / BINS,
            "high": (band + 1) / BINS,
            "count": count,
            "kept": sum(tally.histogram[band:]),
            "samples": [sample for sample in tally.samples if sample["band"] == band],
        }
        for band, count in enumerate(tally.histogram)
    ]
    page = environment.from_string(template).render(
        job=job,
        tally=tally,
        fingerprint=fingerprint,
        bands=bands,
        scored=sum(tally.histogram),
        unscored=[sample for sample in tally.samples if sample["score"] is None],
    )
    with files.committing(path) as file:
        file.write(page.encode(errors="replace"))
