"""Against a real S3 server on loopback."""

import gzip
import json
import os
import random
from pathlib import Path

import pytest

from naon.corpus.choices import Reading
from naon.corpus.reading import read_records
from naon.corpus.sources import find_sources
from naon.jobs.sinks import Parts
from outputs import ids

s3fs = pytest.importorskip("s3fs")
pytest.importorskip("pyarrow")
moto_server = pytest.importorskip("moto.server")
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def s3():
    server = moto_server.ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith(("AWS_", "FSSPEC_"))]:
            patch.delenv(name)
        settings = {
            "AWS_ENDPOINT_URL": "http://{}:{}".format(*server.get_host_and_port()),
            "AWS_ACCESS_KEY_ID": "dummy",
            "AWS_SECRET_ACCESS_KEY": "dummy",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
            "no_proxy": "127.0.0.1",
        }
        for name, value in settings.items():
            patch.setenv(name, value)
        s3fs.S3FileSystem.clear_instance_cache()
        system = s3fs.S3FileSystem(use_listings_cache=False)
        system.mkdir("bucket")
        yield system
    s3fs.S3FileSystem.clear_instance_cache()
    server.stop()


def fetch(s3, key):
    path = Path(key.replace("/", "-"))
    path.write_bytes(s3.cat_file(f"bucket/{key}"))
    return path


def test_a_folder_in_s3_is_mirrored_to_another(naon, corpus, s3):
    corpus("a.jsonl")
    corpus("b.jsonl", first=60)
    s3.pipe_file("bucket/in/x/a.jsonl.gz", gzip.compress(Path("a.jsonl").read_bytes()))
    assert naon("order b.jsonl -o s3://bucket/in/b.parquet").status == 0
    assert naon("score s3://bucket/in -o s3://bucket/out/").status == 0
    assert ids(fetch(s3, "out/x/a.jsonl.gz"), fetch(s3, "out/b.parquet")) == list(range(120))
    assert "exists" in naon("score s3://bucket/in -o s3://bucket/out/").err
    assert "120 done earlier" in naon("score s3://bucket/in -o s3://bucket/out --resume").err
    assert len(naon("score s3://bucket/in/*/*.gz").records) == 60

    s3.pipe_file("bucket/in/x/a.jsonl.gz", gzip.compress(b'["A."]'))
    assert "the input has changed" in naon("score s3://bucket/in -o s3://bucket/out/ --resume").err


def test_a_file_in_s3_resumes_by_parts_and_appears_only_whole(naon, corpus, s3, monkeypatch):
    corpus(count=200)
    monkeypatch.setattr("naon.jobs.pieces.PART_SECONDS", 0)
    line = "order in.jsonl -o s3://bucket/one/out.jsonl.zst --resume"
    append = Parts.append

    def interrupted(sink, outcomes, place):
        if place[0] == 2:
            raise KeyboardInterrupt
        return append(sink, outcomes, place)

    with monkeypatch.context() as patch:
        patch.setattr(Parts, "append", interrupted)
        assert naon(line).status == 1
    assert not s3.exists("bucket/one/out.jsonl.zst")
    assert "done earlier" in naon(line).err
    assert ids(fetch(s3, "one/out.jsonl.zst")) == list(range(200))
    assert s3.find("bucket/one") == ["bucket/one/out.jsonl.zst", "bucket/one/out.jsonl.zst.resume"]


@pytest.mark.parametrize("line", ["s3://bucket/gone.jsonl", "in.jsonl -o s3://absent/out.jsonl"])
def test_a_missing_object_or_bucket_is_one_line(naon, corpus, s3, line):
    corpus()
    run = naon(f"order {line}")
    assert run.status == 1
    assert run.err.splitlines()[-1].startswith(f"error: {line.split()[-1]}")


@pytest.mark.parametrize("name", ["wide.parquet", "long.jsonl"])
def test_a_file_is_fetched_about_once_and_in_few_requests(s3, monkeypatch, name):
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = random.Random(0)
    rows = [{key: rng.randbytes(1500).hex() for key in ("text", "a", "b")} for _ in range(1000)]
    with s3.open(f"bucket/{name}", "wb") as file:
        if name.endswith("parquet"):
            pq.write_table(pa.Table.from_pylist(rows), file, row_group_size=500)
        else:
            file.write("\n".join(map(json.dumps, rows)).encode())
    fetch, sizes = s3fs.S3File._fetch_range, []

    def counted(*arguments):
        sizes.append(len(data := fetch(*arguments)))
        return data

    monkeypatch.setattr(s3fs.S3File, "_fetch_range", counted)
    # The store's own read-ahead is 50 MB. The waste shows in a file larger than that.
    monkeypatch.setattr(s3fs.S3FileSystem, "default_block_size", 4 << 20)
    s3fs.S3FileSystem.clear_instance_cache()
    (source,) = find_sources([f"s3://bucket/{name}"], print)
    assert [record.fields for record in read_records(source, Reading())] == rows
    assert source.size <= sum(sizes) < 1.2 * source.size
    assert len(sizes) < 30
