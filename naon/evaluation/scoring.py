"""`naon eval --task score`: the score against ratings, against labels, or against damage."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice
from random import Random
from typing import Any

import numpy as np
from scipy.stats import mannwhitneyu, spearmanr

from naon.corpus.passages import Passage, passage_records
from naon.errors import NaonError
from naon.evaluation.judgements import read_labels, read_ratings
from naon.evaluation.metrics import bootstrap
from naon.evaluation.plan import Evaluation
from naon.evaluation.predicting import results_of
from naon.evaluation.summary import Summary, Tables
from naon.evaluation.trials import Progress
from naon.results import Score
from naon.tasks.score import ScoreTask
from naon.text import damage
from naon.text.lookalikes import Lookalikes

_DAMAGES = ("shuffled", "blocks", "intruder", "spliced")
_BLOCK = 3
_MOST_LENDERS = 5000

_Drafts = dict[str, dict[int, damage.Draft]]
"""For each kind of damage, by the index of the passage, those that can take it."""


def evaluate_score(plan: Evaluation, progress: Progress = lambda *_: None) -> Summary:
    # The file is read and checked before any model loads.
    unread = passage_records(str(plan.file), plan.reading)
    items = list(islice(unread, plan.limit))
    records, passages = [record for record, _ in items], [passage for _, passage in items]
    if not any(len(passage.sentences) > 1 for passage in passages):
        raise NaonError(
            f"{plan.file} has no document of two sentences or more; check --field and --unit"
        )
    ratings = read_ratings(plan, records)
    labels = None if ratings else read_labels(plan, records)
    # Intruders may also come from past the limit.
    others = [] if ratings or labels else [passage for _, passage in islice(unread, _MOST_LENDERS)]

    def scored(name: str, documents: Sequence[Passage | damage.Draft]) -> list[Score]:
        results, numbered = [], enumerate((document.sentences for document in documents), 1)
        for result in results_of(pipeline, ScoreTask(transitions=True), numbered):
            results.append(result)
            progress(name, len(results), len(documents))
        return results

    with plan.engine.open() as pipeline:
        results = scored("score", passages)
        if ratings:
            found = _against_ratings(results, ratings)
        elif labels:
            found = _against_labels(results, *labels, plan.min_score)
        else:
            drafts = _damaged(passages, others, Random(plan.seed))
            found = _against_damage(results, drafts, scored, plan.min_score)
    summary: Summary = {"task": "score", "documents": len(results)}
    summary |= {"unscored": sum(r.score is None for r in results), "min_score": plan.min_score}
    summary["foreign"] = sum(result.foreign for result in results)
    run = {"file": plan.file, "seed": plan.seed, "fingerprint": pipeline.manifest.fingerprint}
    return summary | found | {"run": run}


def _against_labels(results: list[Score], labels: list[str], good: str, least: float) -> Summary:
    kinds = defaultdict(list)
    for label, result in zip(labels, results, strict=True):
        kinds[label].append(result)
    sound = kinds.pop(good)
    rows = {label: _row(found, least, sound) for label, found in kinds.items()}
    return {"labels": {good: _row(sound, least)} | rows}


def _against_damage(
    results: list[Score], damaged: _Drafts, scored: Callable[..., list[Score]], least: float
) -> Summary:
    quiet = float(np.mean([result.outlier is None for result in results]))
    rows = {"clean": _row(results, least) | {"no_outlier": quiet}}
    for kind, drafts in damaged.items():
        found, clean = scored(kind, [*drafts.values()]), [results[index] for index in drafts]
        wins = float(np.mean(_scores(clean) > _scores(found)))
        rows[kind] = _row(found, least, clean) | {"clean_wins": wins}
        if kind == "intruder":
            places = [draft.origins.index(damage.INTRUDER) for draft in drafts.values()]
            named = [result.outlier == place for result, place in zip(found, places, strict=True)]
            rows[kind]["outlier_named"] = float(np.mean(named))
    return {"damage": rows}


def _damaged(passages: list[Passage], others: list[Passage], rng: Random) -> _Drafts:
    # Each search reads them all, so their number is bounded.
    lenders = [found for found in (*passages, *others) if found.sentences][:_MOST_LENDERS]
    lookalikes = Lookalikes([(found.text_name, found.sentences[:12]) for found in lenders])
    usable = [passage.sentences for passage in passages if passage.sentences]
    kinds: _Drafts = defaultdict(dict)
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


def _row(results: Sequence[Score], least: float, good: Sequence[Score] = ()) -> Summary:
    """As the filter does, this keeps a document that has no score."""
    ours, theirs = _scores(results), _scores(good)
    row = {"documents": len(results), "kept": 1 - int((ours < least).sum()) / len(results)}
    if len(ours):
        row["median"] = float(np.median(ours))
    if pairs := len(ours) * len(theirs):
        row["auroc"] = float(mannwhitneyu(theirs, ours).statistic / pairs)
    return row


def _against_ratings(results: list[Score], ratings: list[tuple[float, str]]) -> Summary:
    """The mean of Spearman's ρ within groups. One whose ratings are all equal has none."""
    pairs = defaultdict(list)
    for result, (rating, group) in zip(results, ratings, strict=True):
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


def score_caption(summary: Summary) -> str:
    notes = [f"Documents: {summary['documents']:,}. Without a score: {summary['unscored']:,}."]
    if summary["foreign"]:
        notes.append(f"Not in the model's languages: {summary['foreign']:,}.")
    if "damage" in summary:
        notes.append("No ratings or labels were found; --rating-field or --label-field names them.")
        if lacking := [kind for kind in _DAMAGES if kind not in summary["damage"]]:
            notes.append(f"The texts are too few or too short for: {', '.join(lacking)}.")
    return " ".join(notes)


def score_table(summary: Summary) -> Tables:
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
