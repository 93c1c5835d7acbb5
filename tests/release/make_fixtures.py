"""Writes the files that a release leaves behind, and what it gave for them.

It must be run with the code of that release on the path: `v0.2.0` was made by commit 401e731.
`v0.1.0` was made by commit aae2342, with this file as 401e731 has it. Files made by later code
prove nothing about a release, so never remake a folder to get a test to pass.

    cd tests && OMP_NUM_THREADS=1 python -m release.make_fixtures release/v0.2.0

It reaches into that commit's private modules only to stop runs at a chosen moment.
"""

import json
import os
import random
import re
import shutil
import sys
import tempfile
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest.mock import patch

import torch
import transformers

from naon import Orderer
from naon.jobs.state import State
from naon.training import loop
from outputs import without_warnings
from release.running import ADAPTED_BASE, answers, hub_with_base, naon, succeed
from release.surface import PARTS, PLAIN
from tiny import STAGES, WORDS, tiny_checkpoint, toy_documents, write_documents

# A key that has a default could be ignored unnoticed, so most values here are not the defaults.
LEARNING = (
    "--train data/train.jsonl --val data/val.jsonl --width 16 --context-layers 1 --epochs 8 "
    "--lr 2e-3 --head-lr 6e-3 --dropout 0 --weight-decay 0.02 --batch-size 12 --seed 3 "
    "--patience 20 --decay-share 0.3 --device cpu"
)
STOP_AT_STEP = 150
JOBS = {
    "file": (f"order data/mixed.jsonl {PLAIN} -o jobs/file/out.jsonl", ["out.jsonl"]),
    "folder": (
        f"order data/folder {PLAIN} -o jobs/folder/out/",
        ["out/a.jsonl", "out/b.jsonl"],
    ),
    "parquet": (f"order data/mixed.jsonl {PLAIN} -o jobs/parquet/out.parquet", ["out.parquet"]),
    "rejects": (
        f"score data/mixed.jsonl {PLAIN} --min-score 0.4 --max-windows 2 "
        "-o jobs/rejects/kept.jsonl.gz --rejects jobs/rejects/low.jsonl",
        ["kept.jsonl.gz", "low.jsonl"],
    ),
    "options": (
        f"order data/lines.jsonl {PLAIN} --field page.body --unit line --format json "
        "--max-record-mib 1 --decoder assignment --keep-first --keep-last --max-sentences 5 "
        "--output-field result --keep-fields id --on-error skip --shard 1/2 "
        "-o jobs/options/out.jsonl",
        ["out.jsonl"],
    ),
    "pins": (
        f"order data/edits.jsonl {PLAIN} --pins pins --alternatives 1 --language en "
        "--keep-fields id -o jobs/pins/out.jsonl.gz",
        ["out.jsonl.gz"],
    ),
    "repair": (
        f"repair data/edits.jsonl {PLAIN} --min-confidence 0.3 -o jobs/repair/out.jsonl.gz",
        ["out.jsonl.gz"],
    ),
    "insert": (
        f"insert data/edits.jsonl {PLAIN} --insert-field new -o jobs/insert/out.jsonl.gz",
        ["out.jsonl.gz"],
    ),
    "text": (f"order data/edits.jsonl {PLAIN} --to text -o jobs/text/out.txt", ["out.txt"]),
    "report": (
        f"score data/edits.jsonl {PLAIN} --transitions --report jobs/report/page.html "
        "--keep-fields id -o jobs/report/out.jsonl.gz",
        ["out.jsonl.gz"],
    ),
}


def expect(name, **values):
    Path("expected").mkdir(exist_ok=True)
    Path(f"expected/{name}.json").write_text(json.dumps(values, indent=1) + "\n")


def sentence_of(tokens):
    """So many tokens long, with the start and end tokens. Its last words are the telling ones."""
    filler = random.Random(0).choices(WORDS[len(STAGES) : -2], k=tokens - 5)
    return " ".join([*filler, "second", "sixth", "first"])


def puzzles():
    """Documents with no one right order, whose figures move with any change in the model."""
    rng = random.Random(1)
    sentences = sorted({sentence for each in toy_documents(20, seed=7) for sentence in each})
    return [rng.sample(sentences, count) for count in (2, 3, 4, 5, 6, 8, 11, 12, 20)]


def shuffled(count, seed):
    rng = random.Random(seed)
    documents = toy_documents(count, seed)
    return [rng.sample(each, len(each)) if i % 2 else each for i, each in enumerate(documents)]


def make_data():
    Path("data/folder").mkdir(parents=True)
    write_documents(Path("data/train.jsonl"), toy_documents(288))
    write_documents(Path("data/val.jsonl"), toy_documents(24, seed=1))
    cut = ["First, ann ate a pie.", sentence_of(120), "Third, bob sold a hat."]
    write_documents(Path("data/test.jsonl"), [*toy_documents(12, seed=2), *puzzles(), cut])
    records = [{"id": i, "sentences": each} for i, each in enumerate(shuffled(64, seed=3))]
    lines = list(map(json.dumps, records))
    # Each odd kind of record comes once before the runs are stopped, and once after.
    for at in (2, 50):
        lines[at] = json.dumps({"id": at, "sentences": cut})
        lines[at + 1] = json.dumps({"id": at + 1, "text": " ".join(records[at + 1]["sentences"])})
        lines[at + 2] = json.dumps({"id": at + 2, "sentences": ["First, a cat.", 3]})
        lines[at + 3] = '{"id": 9, "te'
    Path("data/mixed.jsonl").write_text("".join(f"{line}\n" for line in lines))
    write_documents(Path("data/folder/a.jsonl"), shuffled(5, seed=4))
    shutil.copy("data/mixed.jsonl", "data/folder/b.jsonl")
    pages = (
        {"id": i, "page": {"body": "\n".join(each)}} for i, each in enumerate(shuffled(130, seed=5))
    )
    Path("data/lines.jsonl").write_text("".join(f"{json.dumps(page)}\n" for page in pages))
    edits = (
        {"id": i, "text": " ".join(rest), "new": new, "pins": [0] + [None] * (len(rest) - 1)}
        for i, (new, *rest) in enumerate(shuffled(48, seed=8))
    )
    Path("data/edits.jsonl").write_text("".join(f"{json.dumps(edit)}\n" for edit in edits))


def make_base(folder, **shape):
    """The tiny BERT, smaller still."""
    config = transformers.AutoConfig.from_pretrained(tiny_checkpoint(Path(folder)), **shape)
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)


def keep_model(run, name):
    unwanted = shutil.ignore_patterns("checkpoint.safetensors", ".lock")
    shutil.copytree(run, f"models/{name}", ignore=unwanted)
    shutil.rmtree(run)


def training_report(run, folder):
    card = Path(folder, "README.md").read_text()
    return {
        "epochs": re.findall(r"epoch ([\d.]+): validation", run.err),
        "best": re.search(r"best validation τ [\d.]+", run.err)[0],
        "seen": re.search(r"[\d,]+ documents in [\d,]+ steps", card)[0],
    }


def make_checkpoint():
    """A run stopped in mid-epoch. `models/plain` is what it became when it was resumed."""
    make_base(
        "base",
        hidden_size=12,
        intermediate_size=12,
        num_attention_heads=3,
        hidden_act="relu",
        layer_norm_eps=1e-3,
    )
    line = (
        f"train --base base {LEARNING} --max-sentence-tokens 12 --tail-share 0.25 "
        "--local-heads 1 --stray-share 0.1 --out training"
    )
    save = loop.save_checkpoint

    def save_and_stop(path, stepper, progress, identity):
        if progress.steps == STOP_AT_STEP:
            save(path, stepper, progress, identity)
            raise KeyboardInterrupt

    with patch.multiple(loop, CHECKPOINT_SECONDS=0, save_checkpoint=save_and_stop):
        assert "stopped" in naon(line).err
    reports = {}
    for name, more in (("impatient", "--patience 1"), ("finished", "")):
        with restored("training"):
            reports[name] = training_report(succeed(f"{line} --resume {more}"), "training")
            if name == "finished":
                keep_model("training", "plain")
    expect("training", command=line, **reports)


@contextmanager
def restored(folder):
    """Whatever the block does to the folder is undone."""
    shutil.copytree(folder, "saved")
    yield
    shutil.rmtree(folder, ignore_errors=True)
    os.rename("saved", folder)


def make_models():
    # Only matrices of 64 columns are packed. Seven and five bits use every smaller plane.
    make_base("wide", intermediate_size=64)
    layers = "--local-layers 1 --pooled-layers 1"
    succeed(f"train --base wide {LEARNING} --epochs 3 --bits 7 5 {layers} --out run")
    keep_model("run", "packed")
    shutil.rmtree("wide")
    succeed(f"train --base {ADAPTED_BASE} {LEARNING} --adapter --adapter-rank 4 --out run")
    keep_model("run", "adapted")
    for name, limit in (("plain", 12), ("packed", 96), ("adapted", 96)):
        around = ["Second, eve lost a map.", "Fourth, dog made a cup."]
        long = [sentence_of(tokens) for tokens in (limit, limit + 1, limit + 4, 3 * limit)]
        # A sentence is also cut by characters, before it is tokenized.
        long.append("x" * 16 * limit + " first")
        documents = [*shuffled(4, seed=6), *puzzles(), *([one, *around] for one in long)]
        documents += [" ".join(puzzles()[3]), around[:1], []]
        with Orderer.from_pretrained(f"models/{name}", device="cpu", precision="fp32") as orderer:
            results = answers(orderer, documents)
            expect(name, fingerprint=orderer.fingerprint, documents=documents, answers=results)


def stop_half_way(line):
    """Runs the job until its first checkpoint inside a file."""
    save = State.save

    def save_and_stop(state, checkpoint=None):
        save(state, checkpoint)
        if checkpoint and not checkpoint.done:
            raise KeyboardInterrupt

    with patch.object(State, "save", save_and_stop), patch("naon.jobs.pieces.PART_SECONDS", 0):
        assert "interrupted" in naon(line).err


def make_jobs():
    states = shutil.ignore_patterns(".*", "*.resume", "*.html")
    for name, (line, outputs) in JOBS.items():
        stop_half_way(line)
        with restored(f"jobs/{name}"):
            run = naon(f"{line} --resume")
            shutil.copytree(f"jobs/{name}", f"expected/{name}", ignore=states)
        assert all(os.path.getsize(f"expected/{name}/{output}") for output in outputs)
        *notes, last = without_warnings(run.err).splitlines()
        summary = [*notes, *last.partition(";")[0].split(", ")]
        expect(name, command=line, outputs=outputs, status=run.status, summary=summary)
    line = "order data/mixed.jsonl --model fast -o jobs/fast/out.jsonl"
    stop_half_way(line)
    with Orderer.from_pretrained("fast") as orderer:
        expect("fast", command=line, fingerprint=orderer.fingerprint)


def make_evaluations():
    line = f"eval data/test.jsonl {PLAIN} --json"
    summary = json.loads(succeed(f"{line} --save-predictions predictions.jsonl").out)
    del summary["run"]
    expect("eval", command=line, summary=summary)
    line = (
        "compare --systems naon,b-tsort --base base --train data/val.jsonl --val data/val.jsonl "
        "--test data/test.jsonl --epochs 2 --width 16 --seed 3 --device cpu --precision fp32 "
        "--out compared"
    )
    succeed(line)
    # They are large, and `training` and `models` hold their like.
    shutil.rmtree("compared/b-tsort")
    os.remove("compared/naon/checkpoint.safetensors")
    expect("compare", command=line)


def make_repository():
    succeed("export --model models/plain --out repository --target portable --text")
    for path in Path("repository").rglob("model.pt"):
        drop_debug_records(path)


def drop_debug_records(path):
    """TorchScript keeps its source files' absolute paths for tracebacks, and runs without them."""
    reader = torch._C.PyTorchFileReader(str(path))
    records = {name: reader.get_record(name) for name in reader.get_all_records()}
    del reader
    writer = torch._C.PyTorchFileWriter(str(path))
    for name, data in records.items():
        if not name.endswith((".debug_pkl", "serialization_id")):
            writer.write_record(name, data, len(data))
    writer.write_end_of_file()


def make_surface():
    with tempfile.TemporaryDirectory() as scratch, chdir(shutil.copytree(".", f"{scratch}/copy")):
        surface = {name: sorted(set(part())) for name, part in PARTS.items()}
    expect("surface", **surface)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    with chdir(folder):
        make_data()
        make_checkpoint()
        with (
            tempfile.TemporaryDirectory() as scratch,
            hub_with_base(scratch),
            patch.dict(os.environ, XDG_CACHE_HOME=os.path.abspath("cache")),
        ):
            make_models()
        make_jobs()
        make_evaluations()
        make_repository()
        make_surface()
