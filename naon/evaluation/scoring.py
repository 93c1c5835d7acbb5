"""`naon eval --task score`: the score against ratings, against labels, or against damage."""

from collections import defaultdict
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu, spearmanr

from naon.errors import DocumentError, NaonError
from naon.evaluation.judgements import Study
from naon.evaluation.metrics import bootstrap
from naon.evaluation.trials import Progress
from naon.results import Score
from naon.tasks.pipeline import Pipeline
from naon.tasks.score import ScoreTask
from naon.text import damage
from naon.text.document import Document
from naon.text.lookalikes import Lookalikes

_DAMAGES = ("shuffled", "blocks", "intruder", "spliced")
_BLOCK = 3
_MOST_LENDERS = 5000


def measure_score(
    study: Study, pipeline: Pipeline, seed: int, progress: Progress
) -> dict[str, Any]:
    def scored(name: str, documents: Sequence[list[str]]) -> list[Score]:
        results = []
        given = (Document(sentences, number) for number, sentences in enumerate(documents, 1))
        for number, result in pipeline.run(ScoreTask(transitions=True), given):
            if isinstance(result, DocumentError):
                raise NaonError(f"document {number}: {result}")
            results.append(result)
            progress(name, number, len(documents))
        return results

    results = scored("score", [passage.sentences for passage in study.passages])
    summary: dict[str, Any] = {"task": "score", "documents": len(results)}
    summary |= {"unscored": sum(r.score is None for r in results), "min_score": study.min_score}
    summary["foreign"] = sum(result.foreign for result in results)
    if study.ratings:
        return summary | _against_ratings(results, study.ratings, study.groups)
    if study.labels:
        kinds = defaultdict(list)
        for label, result in zip(study.labels, results, strict=True):
            kinds[label].append(result)
        good = kinds.pop(study.good)
        rows = {label: _against(found, good, study.min_score) for label, found in kinds.items()}
        return summary | {"labels": {study.good: _kept(good, study.min_score)} | rows}

    quiet = float(np.mean([result.outlier is None for result in results]))
    rows = {"clean": _kept(results, study.min_score) | {"no_outlier": quiet}}
    for kind, drafts in _damaged(study, Random(seed)).items():
        found = scored(kind, [draft.sentences for draft in drafts.values()])
        clean = [results[index] for index in drafts]
        wins = float(np.mean(_scores(clean) > _scores(found)))
        rows[kind] = _against(found, clean, study.min_score) | {"clean_wins": wins}
        if kind == "intruder":
            places = [draft.origins.index(damage.INTRUDER) for draft in drafts.values()]
            named = [result.outlier == place for result, place in zip(found, places, strict=True)]
            rows[kind]["outlier_named"] = float(np.mean(named))
    return summary | {"damage": rows}


def _damaged(study: Study, rng: Random) -> dict[str, dict[int, damage.Draft]]:
    """For each kind, by the index of the passage, those that can take it."""
    passages = study.passages
    # Each search reads them all, so their number is bounded.
    lenders = [found for found in (*passages, *study.others) if found.sentences][:_MOST_LENDERS]
    lookalikes = Lookalikes([(found.text_name, found.sentences[:12]) for found in lenders])
    usable = [passage.sentences for passage in passages if passage.sentences]
    kinds: dict[str, dict[int, damage.Draft]] = defaultdict(dict)
    for index, passage in enumerate(passages):
        own = damage.Draft.of(passage.sentences)
        if len(own) < 2:
            continue
        kinds["shuffled"][index] = damage.shuffled(own, rng)
        if len(own) >= 2 * _BLOCK:
            kinds["blocks"][index] = damage.shuffled(own, rng, _BLOCK)
        place = rng.randrange(len(own))
        if len(own) > 2 and (other := lookalikes.nearest(own.sentences[place], passage.text_name)):
            kinds["intruder"][index] = damage.with_intruder(own, place, other)
        if len(usable) >= len(own):
            texts = rng.sample(usable, len(own))
            kinds["spliced"][index] = damage.spliced(texts, _BLOCK, len(own), rng)
    return kinds


def _scores(results: Sequence[Score]) -> Any:
    return np.array([result.score for result in results if result.score is not None])


def _kept(results: Sequence[Score], least: float) -> dict[str, Any]:
    """As the filter does, this keeps a document that has no score."""
    scores = _scores(results)
    row = {"documents": len(results), "kept": 1 - int((scores < least).sum()) / len(results)}
    return row | ({"median": float(np.median(scores))} if len(scores) else {})


def _against(results: Sequence[Score], good: Sequence[Score], least: float) -> dict[str, Any]:
    ours, theirs = _scores(results), _scores(good)
    if not (pairs := len(ours) * len(theirs)):
        return _kept(results, least)
    return _kept(results, least) | {"auroc": float(mannwhitneyu(theirs, ours).statistic / pairs)}


def _against_ratings(
    results: list[Score], ratings: list[float], groups: list[str] | None
) -> dict[str, Any]:
    """The mean of Spearman's ρ within groups. One whose ratings are all equal has none."""
    pairs = defaultdict(list)
    for result, rating, group in zip(results, ratings, groups or [""] * len(results), strict=True):
        if result.score is not None:
            pairs[group].append((result.score, rating))
    tables = [table for table in map(np.array, pairs.values()) if np.ptp(table[:, 1])]
    if not tables:
        raise NaonError(
            "no group has two different ratings; check --rating-field and --group-field"
        )
    rhos = np.array([spearmanr(*t.T).statistic if np.ptp(t[:, 0]) else 0.0 for t in tables])
    found = bootstrap(["rho"], lambda w: np.array([w @ rhos / w.sum()]), len(rhos))["rho"]
    interval = {"rho": list(found.interval)} if len(rhos) > 1 else {}
    return {"groups": len(rhos), "rho": found.value, "intervals": interval}


def score_caption(summary: dict[str, Any]) -> str:
    notes = [f"Documents: {summary['documents']:,}. Without a score: {summary['unscored']:,}."]
    if summary["foreign"]:
        notes.append(f"Not in the model's languages: {summary['foreign']:,}.")
    if "damage" in summary:
        notes.append("No ratings or labels were found; --rating-field or --label-field names them.")
        if lacking := [kind for kind in _DAMAGES if kind not in summary["damage"]]:
            notes.append(f"The texts are too few or too short for: {', '.join(lacking)}.")
    return " ".join(notes)


def score_table(summary: dict[str, Any]) -> dict[str, list[list[str]]]:
    if "rho" in summary:
        interval = " to ".join(f"{end:.3f}" for end in summary["intervals"].get("rho", ()))
        row = [f"{summary['groups']:,}", f"{summary['rho']:.3f}", interval]
        return {"The score against ratings": [["Groups", "Mean Spearman's ρ", "95% interval"], row]}
    columns = {
        "documents": ("Count", ","),
        "median": ("Median", ".2f"),
        "kept": (f"Kept at {summary['min_score']:g}", ".1%"),
        "auroc": ("AUROC", ".3f"),
        "clean_wins": ("Clean wins", ".1%"),
        "no_outlier": ("No outlier", ".1%"),
        "outlier_named": ("Outlier named", ".1%"),
    }
    kind = "labels" if "labels" in summary else "damage"
    used = [key for key in columns if any(key in row for row in summary[kind].values())]
    rows = [
        [name, *(format(row[key], columns[key][1]) if key in row else "" for key in used)]
        for name, row in summary[kind].items()
    ]
    return {f"The score against {kind}": [["Kind", *(columns[key][0] for key in used)], *rows]}
