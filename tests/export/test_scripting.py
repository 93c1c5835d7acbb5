import io
import re
import zipfile
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from naon.backends.local.cpu import cpu_is_x86
from naon.backends.local.precision import served_modules
from naon.models.systems import SYSTEMS
from naon.storage.folder import load_model
from naon_export.scripting import script_model
from naon_export.targets import tuning_for

pytestmark = pytest.mark.filterwarnings(r"ignore:.*torch\.jit")
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def saved(model, target="portable"):
    return script_model(model, target, tuning_for(target, 1), 1)


def loaded(files, device="cpu"):
    return [torch.jit.load(io.BytesIO(files[part]), device) for part in ("encoder", "decoder")]


def run(modules, ids, lengths):
    encoder, decoder = modules
    with torch.inference_mode(), torch.jit.optimized_execution(False):
        return decoder(encoder(ids, lengths)[0], lengths)[0]


def tensors(rows, spare_tokens=0, spare_sentences=0):
    n = max(map(len, rows)) + spare_sentences
    lengths = torch.tensor([row + [0] * (n - len(row)) for row in rows], dtype=torch.int32)
    shape = (len(rows), max(map(sum, rows)) + spare_tokens)
    seeded = torch.Generator().manual_seed(0)
    return torch.randint(30, shape, generator=seeded, dtype=torch.int32), lengths


def assert_like_eager(model, scores, ids, rows, tolerance=1e-4):
    """Each document, alone and unpadded, through the unscripted fp32 modules."""
    encoder, decoder = served_modules(model, "fp32")
    for row, tokens, found in zip(rows, ids, scores.cpu(), strict=True):
        lengths, n = torch.tensor([row], dtype=torch.int32), len(row)
        expected = decoder(encoder(tokens[None, : sum(row)], lengths), lengths)[0]
        assert (found[:, :n, :n].exp() - expected.exp()).abs().max() < tolerance


@pytest.fixture(scope="module")
def model(tiny_model):
    return load_model(tiny_model)


@pytest.fixture(scope="module")
def files(model):
    return saved(model)[0]


@pytest.fixture(scope="module")
def modules(files):
    return loaded(files)


@given(
    st.lists(st.lists(st.integers(1, 96), min_size=1, max_size=12), min_size=1, max_size=6),
    st.integers(0, 40),
    st.integers(0, 9),
)
def test_scripted_equals_eager_at_unseen_shapes(model, modules, rows, spare_tokens, spare):
    ids, lengths = tensors(rows, spare_tokens, spare)
    scores = run(modules, ids, lengths)
    assert scores.shape == (len(rows), 4, lengths.size(1), lengths.size(1))
    assert_like_eager(model, scores, ids, rows)


def test_a_joined_batch_runs_in_pieces_and_may_pass_256_sentences(model, modules):
    rows = [[3] * 300, [5, 4], [3] * 260, [9] * 7, [96] * 20]
    ids, lengths = tensors(rows)
    assert_like_eager(model, run(modules, ids, lengths), ids, rows)


def test_the_saved_code_names_no_device(files):
    for file in files.values():
        archive = zipfile.ZipFile(io.BytesIO(file))
        code = "".join(archive.read(n).decode() for n in archive.namelist() if n.endswith(".py"))
        assert "def forward" in code
        assert not re.search(r"""torch\.device\(|["'](cpu|cuda)|torch\.(cpu|cuda)\(""", code)


def test_the_files_have_the_format_that_older_libtorch_reads(files):
    for file in files.values():
        archive = zipfile.ZipFile(io.BytesIO(file))
        (name,) = (name for name in archive.namelist() if name.endswith("/version"))
        assert int(archive.read(name)) <= 10


@pytest.mark.parametrize("system", ["naon", "naon-ro", "naon-bart"])
def test_other_servable_systems_export_at_their_own_width(untrained, model, system):
    assert SYSTEMS[system].servable
    shape = replace(model.network.config.transformer, width=48, layers=1)
    other = load_model(untrained(system, bart_decoder=shape if system == "naon-bart" else None))
    rows = [[4, 9, 3, 7], [12, 5]]
    ids, lengths = tensors(rows, 11, 3)
    assert_like_eager(other, run(loaded(saved(other)[0]), ids, lengths), ids, rows)


def test_the_cuda_target_exports_half_precision_without_a_gpu(model):
    files, export = saved(model, "cuda")
    modules = loaded(files)
    assert export.precision == "fp16"
    assert {weight.dtype for weight in modules[0].parameters()} == {torch.float16}
    rows = [[4, 9, 3], [12, 5]]
    ids, lengths = tensors(rows)
    assert_like_eager(model, run(modules, ids, lengths), ids, rows, export.tolerance)


@pytest.mark.skipif(not cpu_is_x86(), reason="needs x86")
def test_the_cpu_target_saves_and_loads_in_int8(model):
    files, export = saved(model, "cpu")
    assert export.precision == "int8"
    reference = export.references[0]
    ids = torch.tensor([reference.input_ids], dtype=torch.int32)
    lengths = torch.tensor([reference.sentence_lengths], dtype=torch.int32)
    scores = run(loaded(files), ids, lengths)
    assert_like_eager(model, scores, ids, [reference.sentence_lengths], export.tolerance)


def test_the_decoder_refuses_malformed_vectors(modules):
    lengths = torch.ones(1, 2, dtype=torch.int32)
    for vectors, reason in [
        (torch.zeros(1, 2, 63), r"shape \[1, 2, 64\]"),
        (torch.zeros(1, 3, 64), r"shape \[1, 2, 64\]"),
        (torch.zeros(2, 2, 64), "a row for each document"),
        (torch.full((1, 2, 64), torch.nan), "NaN"),
    ]:
        with pytest.raises(torch.jit.Error) as raised:
            modules[1](vectors, lengths)
        assert re.search(reason, str(raised.value).strip().splitlines()[-1])


@needs_cuda
@pytest.mark.parametrize("target", ["portable", "cuda"])
def test_an_export_runs_on_a_gpu(model, target):
    files, export = saved(model, target)
    rows = [[4, 9, 3, 30], [12, 5], [3] * 40]
    ids, lengths = tensors(rows, 5, 2)
    scores = run(loaded(files, "cuda"), ids.cuda(), lengths.cuda())
    assert_like_eager(model, scores, ids, rows, export.tolerance)


@needs_cuda
def test_an_id_out_of_range_leaves_the_cuda_context_alive(model, files):
    modules, rows = loaded(files, "cuda"), [[4, 9]]
    ids, lengths = tensors(rows)
    with pytest.raises(torch.jit.Error):
        run(modules, ids.cuda() + 10**6, lengths.cuda())
    assert_like_eager(model, run(modules, ids.cuda(), lengths.cuda()), ids, rows, 0.01)
