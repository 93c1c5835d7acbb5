import itertools
import shutil
from pathlib import Path

import pytest
from google.protobuf import text_format
from tritonclient.grpc.model_config_pb2 import ModelConfig, ModelInstanceGroup

from naon.errors import NaonError, UsageError
from naon_export import repository as repositories
from naon_export.repository import export_model
from naon_export.targets import tuning_for

SHIPPED = Path(__file__).parents[2] / "model_repository"


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def config(folder):
    return text_format.Parse((folder / "config.pbtxt").read_text(), ModelConfig())


def served_version(ensemble):
    parsed = config(ensemble)
    (version,) = parsed.version_policy.specific.versions
    assert [step.model_version for step in parsed.ensemble_scheduling.step] == [version] * 2
    assert (ensemble / str(version)).is_dir()
    return version


@pytest.fixture
def copy(repository, tmp_path):
    return Path(shutil.copytree(repository, tmp_path / "repository"))


@pytest.fixture
def quick_scripting(monkeypatch):
    """Scripts once for each version, for tests that export many times."""
    made, script_model = {}, repositories.script_model

    def cached(model, target, tuning, version):
        if version not in made:
            made[version] = script_model(model, target, tuning, version)
        return made[version]

    monkeypatch.setattr(repositories, "script_model", cached)


def test_the_shipped_configs_are_what_export_writes(tmp_path, tiny_model):
    export_model(tiny_model, tmp_path)

    def settings(folder):
        files = [*folder.glob("*/config.pbtxt"), *folder.glob("*/warmup/*")]
        return {str(path.relative_to(folder)): path.read_bytes() for path in files}

    assert len(settings(tmp_path)) == 7
    assert settings(SHIPPED) == settings(tmp_path)


def test_export_fills_in_a_repository_of_configs_alone(tmp_path, tiny_model):
    folder = tmp_path / "repository"
    shutil.copytree(SHIPPED, folder, ignore=shutil.ignore_patterns("[0-9]*"))
    export_model(tiny_model, folder)
    assert served_version(folder / "naon") == 1
    assert len(list(folder.glob("*/1/model.pt"))) == 3


def test_portable_configs_suit_nvidias_container(repository):
    for part in ("naon_encoder", "naon_decoder"):
        parsed = config(repository / part)
        assert parsed.platform == "pytorch_libtorch"
        assert not parsed.runtime
        assert parsed.instance_group[0].kind == ModelInstanceGroup.KIND_AUTO
        assert parsed.HasField("dynamic_batching")
        assert parsed.model_warmup[0].count == 3


def test_a_gpu_is_warmed_up_with_a_whole_batch_and_a_long_document(tmp_path, tiny_model):
    export_model(tiny_model, tmp_path, target="cuda")
    requests = config(tmp_path / "naon_encoder").model_warmup
    sizes = [(one.batch_size, one.inputs["input_ids"].dims[0]) for one in requests]
    assert max(documents * tokens for documents, tokens in sizes) > 30_000
    assert max(tokens for _, tokens in sizes) > 3000


@pytest.mark.parametrize("cores", [1, 2, 16, 17, 96])
def test_the_cpu_target_uses_about_every_core_and_no_more(cores):
    tuning = tuning_for("cpu", cores)
    assert 0.9 * cores <= tuning.encoders * tuning.threads <= cores


def test_the_plain_name_serves_the_highest_version(copy, tiny_model):
    assert [served_version(copy / name) for name in ("naon", "naon_v1", "naon_v2")] == [2, 1, 2]
    export_model(tiny_model, copy, version=10)
    export_model(tiny_model, copy, version=9)
    assert [served_version(copy / name) for name in ("naon", "naon_v9")] == [10, 9]


def test_another_name_or_version_keeps_what_is_there(copy, tiny_model):
    with (copy / "naon_encoder" / "config.pbtxt").open("a") as file:
        file.write("# An operator's note.\n")
    before = contents(copy)
    export_model(tiny_model, copy, name="quick", target="cuda")
    export_model(tiny_model, copy, version=3)
    after = contents(copy)
    assert [name for name in before if before[name] != after[name]] == ["naon/config.pbtxt"]
    assert config(copy / "quick").ensemble_scheduling.step[0].model_name == "quick_encoder"


def test_the_same_export_again_adds_only_what_is_missing(copy, other_model):
    before = contents(copy)
    export_model(other_model, copy, version=1, text=True)
    after = contents(copy)
    assert set(after) - set(before) == {"naon_text/1/model.py", "naon_text/1/export.json"}
    assert before.items() <= after.items()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"version": 1}, "another model.*--version 3"),
        ({"version": 3, "target": "cuda"}, "is for --target portable"),
        ({"name": "resnet"}, "wasn't written by `naon export`"),
        ({"name": "future"}, "repository format 2.*upgrade"),
    ],
)
def test_an_export_that_would_harm_the_repository_is_refused(copy, tiny_model, options, message):
    for name, text in [("resnet", 'name: "resnet"'), ("future", "# NAON repository format 2, x")]:
        (copy / name).mkdir()
        (copy / name / "config.pbtxt").write_text(text)
    before = contents(copy.parent)
    with pytest.raises(NaonError, match=message):
        export_model(tiny_model, copy, **options)
    assert contents(copy.parent) == before


@pytest.mark.parametrize("name", ["", "../up", "a/b", ".hidden", 'a"b', "x_encoder", "x_v2", "a:1"])
def test_a_name_that_is_unsafe_or_belongs_to_a_part_is_refused(tmp_path, tiny_model, name):
    with pytest.raises(UsageError):
        export_model(tiny_model, tmp_path / "new", name=name)
    assert not any(tmp_path.iterdir())


def test_a_models_own_folder_is_no_repository(tiny_model):
    with pytest.raises(NaonError, match="own folder"):
        export_model(tiny_model, tiny_model)


def test_a_system_that_decodes_step_by_step_runs_in_process_only(tmp_path, untrained):
    with pytest.raises(NaonError, match=r'"b-aon" runs in process only'):
        export_model(untrained("b-aon"), tmp_path / "new")
    assert not any(tmp_path.iterdir())


def test_an_export_cut_at_any_rename_harms_nothing_and_can_be_finished(
    repository, tmp_path, tiny_model, quick_scripting, monkeypatch
):
    before, rename = contents(repository), Path.replace
    whole = Path(shutil.copytree(repository, tmp_path / "whole"))
    export_model(tiny_model, whole, version=3)
    for cut in itertools.count():
        folder = Path(shutil.copytree(repository, tmp_path / str(cut)))
        renames = itertools.count()

        def failing(path, to, renames=renames, cut=cut):
            if next(renames) == cut:
                raise KeyboardInterrupt
            return rename(path, to)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", failing)
            try:
                export_model(tiny_model, folder, version=3)
                break
            except KeyboardInterrupt:
                pass
        assert before.items() <= contents(folder).items()
        # Triton refuses to start on any folder that isn't a whole model.
        assert all((path / "config.pbtxt").exists() for path in folder.iterdir() if path.is_dir())
        export_model(tiny_model, folder, version=3)
        assert contents(folder) == contents(whole)
    assert cut == 6


def test_the_remains_of_a_killed_export_are_removed(copy, tiny_model):
    remains = [copy / ".naon-partial", copy.with_name(".repository.naon-partial")]
    for folder in remains:
        (folder / "naon" / "3").mkdir(parents=True)
    export_model(tiny_model, copy, version=3)
    assert not any(folder.exists() for folder in remains)


def test_the_parts_of_an_unfinished_version_give_way_to_another_model(copy, other_model):
    shutil.rmtree(copy / "naon_manifest" / "2")
    record = export_model(other_model, copy, version=2)
    for part in ("naon", "naon_v2", "naon_encoder", "naon_decoder", "naon_manifest"):
        assert record.fingerprint in (copy / part / "2" / "export.json").read_text()
