"""Check the metrics, and the recognition of test splits, against the public data.

python benchmarks/published.py CORPORA
"""

import argparse

from texts import corpora_folder, documents

from naon.evaluation.job import evaluate
from naon.evaluation.plan import Evaluation
from naon.evaluation.published import recognise

# A third party's B-TSort orders for 402 NIPS abstracts have these figures.
KNOWN = {"accuracy": 0.5916, "accuracy_macro": 0.6292, "pmr": 0.2910}
KNOWN |= {"rouge_s": 0.8921, "lcs": 0.8063, "documents": 402}
SPLITS = {("nips", "test"): "nips", ("nips", "val"): None, ("nsf_standin", "test"): None}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=corpora_folder)
    corpora = parser.parse_args().corpora
    summary = evaluate(Evaluation(predictions=str(corpora / "btsort_nips_orders.jsonl")))
    assert {name: round(summary[name], 4) for name in KNOWN} == KNOWN
    assert round(summary["tau"], 3) == 0.784
    for (name, split), expected in SPLITS.items():
        found = documents(corpora, f"benchmarks/{name}", split)
        assert recognise(sentences for sentences in found if len(sentences) > 1) == expected
    print("The figures and the splits are as published.")
