"""Doing one piece of work: read, annotate, write, and leave checkpoints on the way."""

import time
import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

from naon.corpus import files
from naon.corpus.fields import descend
from naon.corpus.reading import read_records
from naon.corpus.records import MIB, DamagedFile, Record
from naon.corpus.sources import Source
from naon.errors import NaonError
from naon.jobs.annotating import Outcome, annotate, held_bytes
from naon.jobs.clients import Client, Clients
from naon.jobs.formats import Format
from naon.jobs.job import Job
from naon.jobs.planning import Piece, is_parquet
from naon.jobs.resuming import cannot_resume
from naon.jobs.sinks import START, GrowingFile, Parts, Show, Sink, set_aside
from naon.jobs.state import Checkpoint, State, load_state, locked
from naon.jobs.tally import Meter, Tally

MAX_PENDING_BYTES = 8 * MIB
# A part is a file or a request of its own, so it is left to fill for this long.
PART_SECONDS = 10.0


class Reader:
    """All the records of some files. One that breaks off is noted, and the next is read."""

    def __init__(self, sources: Sequence[Source], job: Job, meter: Meter) -> None:
        self.damaged: list[str] = []
        self.records = self._read(sources, job, meter)

    def _read(self, sources: Sequence[Source], job: Job, meter: Meter) -> Iterator[Record]:
        for source in sources:
            try:
                for record in read_records(source, job.reading, meter.advance, meter.warn):
                    for path, flag in tuple(meter.unseen.items()):
                        kept = flag == "--keep-fields"
                        if path in record.fields if kept else descend(record.fields, path):
                            del meter.unseen[path]
                    yield record
            except DamagedFile as damage:
                self.damaged.append(str(damage))


def open_sinks(piece: Piece, job: Job, show: Show | None = None) -> list[Sink]:
    """The output's, then the rejects'. No file is written yet."""
    sinks: list[Sink] = []
    for path in [piece.output or "", *filter(None, [piece.rejects])]:
        format = Format(path, job)
        if is_parquet(path):
            from naon.jobs.parquet_format import Parquet

            format = Parquet(path, job, piece.sources)
        if path not in piece.targets:
            sinks.append(Sink(format, None if path else show))
        elif piece.atomic or files.is_remote(path) or is_parquet(path):
            sinks.append(Parts(format, f"{piece.spool}/{len(sinks)}-"))
        else:
            sinks.append(GrowingFile(format))
    return sinks


def _last_checkpoint(state: State, sinks: list[Sink]) -> Checkpoint:
    """The newest that the outputs still bear out. Later ones leave `state`."""
    start = Checkpoint([START] * len(sinks))
    newest = state.checkpoints[-1] if state.checkpoints else start
    while state.checkpoints:
        last = state.checkpoints[-1]
        if all(sink.holds(at, last.done) for sink, at in zip(sinks, last.places, strict=True)):
            start = last
            break
        state.checkpoints.pop()
    for sink, place, reached in zip(sinks, start.places, newest.places, strict=True):
        sink.check_unedited(place, reached)
    return start


def run_piece(
    piece: Piece,
    job: Job,
    client: Client | Clients,
    meter: Meter,
    state: State,
    sinks: list[Sink],
    reader: Reader,
) -> None:
    """Carry on from `state`."""
    first, shares = piece.records
    records: Iterator[Record] = islice(reader.records, first, None, shares)
    if not any(map(is_parquet, piece.targets)):
        records = (each._replace(row=None) if each.row else each for each in records)
    was_done = any(checkpoint.done for checkpoint in state.checkpoints)
    start = _last_checkpoint(state, sinks)
    if was_done and not start.done:
        meter.warn(f"{' or '.join(piece.targets)} was cut short or removed, and is written again")
    writer = _Writer(job, piece, state, sinks, start, meter)
    if not start.done or any(source.size is None for source in piece.sources):
        writer.pass_finished(records, start)
    else:
        meter.advance(sum(source.size or 0 for source in piece.sources))
    meter.resumed += start.tally.counts["documents"]
    discard = partial(set_aside, meter.warn) if job.resume else lambda *_: None
    if not start.done:
        state.save()
        for sink, place in zip(sinks, start.places, strict=True):
            sink.rewind(place, discard)
        writer.write(annotate(records, job, client, shares))
        writer.tally.damaged = reader.damaged
        writer.commit(done=True)
    places = [sink.finish(at, discard) for sink, at in zip(sinks, writer.places, strict=True)]
    if places != writer.places:
        state.save(replace(state.checkpoints.pop(), places=places))
    if piece.spool:
        files.remove_folder(piece.spool)
    meter.settle(writer.tally)


def run_in_folder(piece: Piece, job: Job, client: Client | Clients, meter: Meter) -> None:
    """For a piece whose folder's own state has vouched for the inputs, options and model."""
    # A worker that Ray has given up for dead may take a moment to go.
    with locked(piece.state, str(piece.output), wait=True):
        state, sinks = load_state(piece.state) or State(piece.state), open_sinks(piece, job)
        run_piece(piece, job, client, meter, state, sinks, Reader(piece.sources, job, meter))


class _Writer:
    """Sorts outcomes between the output and the rejects, counts them, and commits both as one."""

    def __init__(
        self, job: Job, piece: Piece, state: State, sinks: list[Sink], at: Checkpoint, meter: Meter
    ) -> None:
        self._job, self._piece, self._state, self._meter = job, piece, state, meter
        self._output, self._rejects = sinks[0], sinks[1] if piece.rejects else None
        self.places = at.places
        self.tally = meter.current = at.tally + Tally()
        self._pending: dict[Sink, list[Outcome]] = {sink: [] for sink in sinks}
        self._pending_bytes = self._checksum = 0
        self._last: Record | None = None
        self._committed, self._committing = time.monotonic(), False

    def pass_finished(self, records: Iterator[Record], start: Checkpoint) -> None:
        """A pipe has no stamp, so this is what shows that it brings the same records again."""
        for record in islice(records, start.tally.counts["documents"]):
            self._passed(record)
        if self._checksum != start.checksum or (start.done and next(records, None)):
            raise cannot_resume(self._job, "the input has changed")

    def _passed(self, record: Record) -> None:
        data = record.unparsed.encode() if record.unparsed else record.raw
        self._last, self._checksum = record, zlib.crc32(data, self._checksum)

    def write(self, bursts: Iterator[list[Outcome]]) -> None:
        """A failure keeps what came before it, unless it is the commit that failed."""
        wait = PART_SECONDS if isinstance(self._output, Parts) else 0
        try:
            for burst in bursts:
                for outcome in burst:
                    self._add(outcome)
                self._meter.check_pace()
                if time.monotonic() - self._committed >= wait:
                    self.commit()
        except NaonError:
            if not self._committing:
                with suppress(NaonError):
                    self.commit()
            raise

    def _add(self, outcome: Outcome) -> None:
        job, counts, record, last = self._job, self.tally.counts, outcome.record, self._last
        dropped = outcome.error is None and job.task.drops(outcome.result) is not None
        sink = self._rejects if dropped else self._output
        if sink and outcome.error is None:
            outcome = sink.format.storable(outcome)
        if outcome.error is None:
            self._count(outcome)
            counts["dropped"] += dropped
        else:
            message = f"{record.file}:{record.line}: {outcome.error}"
            if job.on_error == "stop":
                raise NaonError(message)
            counts["errors"] += 1
            self.tally.first_error = self.tally.first_error or message
            sink = None if job.on_error == "skip" else self._output
        if last and (record.file != last.file or record.line <= last.line):
            outcome.follows = last
        counts["documents"] += 1
        self._passed(record)
        if sink:
            self._pending[sink].append(outcome)
        # A dropped record counts too, since a kept one may hold its Arrow batch.
        self._pending_bytes += held_bytes(record, self._piece.records.step)
        if self._pending_bytes >= MAX_PENDING_BYTES:
            self.commit()

    def _count(self, outcome: Outcome) -> None:
        job, counts = self._job, self.tally.counts
        counts["truncated"] += outcome.added.get("truncated", 0)
        for name in job.task.counted(outcome.result):
            counts[name] += 1
        if outcome.added.get("foreign"):
            self._meter.warn(
                "some text is in a language that the model wasn't trained on; "
                'in JSON, each such document is marked "foreign"'
            )
        if job.hint and (hint := job.hint(outcome.record, outcome.result, not counts["documents"])):
            self._meter.warn(hint)
        if job.report and (sample := job.report.sample(outcome, job.task, self.tally.samples)):
            self.tally.samples = (self.tally + Tally(samples=[sample])).samples

    def commit(self, done: bool = False) -> None:
        self._committing = True
        self.places = [
            # An empty file isn't valid gzip, so the first append is made in any case.
            sink.append(outcomes, place) if outcomes or place == START else place
            for (sink, outcomes), place in zip(self._pending.items(), self.places, strict=True)
        ]
        self._state.save(Checkpoint(self.places, self.tally + Tally(), self._checksum, done))
        self._pending, self._pending_bytes = {sink: [] for sink in self._pending}, 0
        self._committed, self._committing = time.monotonic(), False
