"""Doing one piece of work: read, annotate, write, and leave checkpoints on the way."""

import time
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TYPE_CHECKING

from naon.corpus import files
from naon.corpus.reading import read_records
from naon.corpus.records import MIB, DamagedFile, Record
from naon.errors import NaonError
from naon.jobs import samples
from naon.jobs.annotating import Outcome, annotate, given_sentences
from naon.jobs.formats import format_for, is_parquet, may_hold_surrogates, refuse_surrogates
from naon.jobs.hints import hints
from naon.jobs.job import Job
from naon.jobs.planning import Piece
from naon.jobs.sinks import START, GrowingFile, Parts, Show, Sink, Stream
from naon.jobs.state import Checkpoint, State, cannot_resume, load_state, locked
from naon.jobs.tally import Meter, Tally
from naon.jobs.text_output import Placed, gap_after
from naon.results import Score
from naon.text.language import language_of

if TYPE_CHECKING:
    from naon.tasks.pipeline import Pipeline

MAX_PENDING_BYTES = 8 * MIB
# A part is a file or a request of its own, so it is left to fill for this long.
PART_SECONDS = 10.0
_LANGUAGE_FIRST, _LANGUAGE_EVERY = 50, 101


def read_sources(piece: Piece, job: Job, meter: Meter, damaged: list[str]) -> Iterator[Record]:
    """All the records of a piece's files. One that breaks off is noted, and the next is read."""
    last = None
    for source in piece.sources:
        try:
            for number, record in enumerate(read_records(source, job.reading, meter.advance)):
                if last and not number:
                    record = Placed(*record)
                    record.gap = gap_after(last)
                yield (last := record)
        except DamagedFile as damage:
            damaged.append(str(damage))


def open_sinks(piece: Piece, job: Job, show: Show | None = None) -> list[Sink]:
    """The output's, then the rejects'. No file is written yet."""
    sinks: list[Sink] = []
    for path in [piece.output, *filter(None, [piece.rejects])]:
        format = format_for(path or "", job, piece.sources)
        if path is None and show:
            sinks.append(Stream(show))
        elif path is None or files.is_stream(path):
            sinks.append(Stream.to(path, format))
        elif piece.atomic or files.is_remote(path) or is_parquet(path):
            sinks.append(Parts(path, format, f"{piece.spool}/{len(sinks)}-"))
        else:
            sinks.append(GrowingFile(path, format))
    return sinks


def last_checkpoint(state: State, sinks: list[Sink]) -> Checkpoint:
    """The newest that the outputs still bear out. Later ones leave `state`."""
    while state.checkpoints:
        last = state.checkpoints[-1]
        if all(sink.holds(at, last.done) for sink, at in zip(sinks, last.places, strict=True)):
            return last
        state.checkpoints.pop()
    return Checkpoint([START] * len(sinks))


def run_piece(
    piece: Piece,
    job: Job,
    pipeline: "Pipeline",
    state: State,
    sinks: list[Sink],
    meter: Meter,
    reader: tuple[Iterator[Record], list[str]] | None = None,
) -> Tally:
    """Carry on from `state`. `reader` is a `read_sources` already begun, and its list."""
    damaged = reader[1] if reader else []
    everything = reader[0] if reader else read_sources(piece, job, meter, damaged)
    records = _share(everything, piece)
    was_done = any(checkpoint.done for checkpoint in state.checkpoints)
    start = last_checkpoint(state, sinks)
    if was_done and not start.done:
        meter.warn(f"{' or '.join(piece.targets)} was cut short or removed, and is written again")
    if not start.done or any(source.size is None for source in piece.sources):
        _pass_finished(records, start, piece)
    else:
        meter.advance(sum(source.size or 0 for source in piece.sources))
    meter.resumed += start.tally.documents
    writer = _Writer(job, state, sinks, start, meter, pipeline.manifest.languages)
    if not start.done:
        state.save()
    for sink, place in zip(sinks, start.places, strict=True):
        sink.rewind(place, start.done)
    if not start.done:
        try:
            for burst in annotate(records, job, pipeline):
                for outcome in burst:
                    writer.add(_storable(outcome, piece, job))
                writer.pause()
        except NaonError:
            with suppress(NaonError):
                writer.commit()
            raise
        writer.tally.damaged = damaged
        writer.commit(done=True)
    places = [sink.finish(place) for sink, place in zip(sinks, writer.places, strict=True)]
    if places != writer.places:
        state.save(replace(state.checkpoints.pop(), places=places))
    if piece.spool:
        files.remove_folder(piece.spool)
    return writer.tally


def _share(records: Iterator[Record], piece: Piece) -> Iterator[Record]:
    needs_rows = any(map(is_parquet, filter(None, (piece.output, piece.rejects))))
    for record in islice(records, piece.records.index, None, piece.records.count):
        if record.row and not needs_rows:
            record = record._replace(row=None)
        elif record.row:
            record = Placed(*record)
            record.pinned = (piece.records.count - 1) * len(record.raw)
        yield record


def _storable(outcome: Outcome, piece: Piece, job: Job) -> Outcome:
    """The outcome, or an error if the file that it is bound for can't hold it."""
    if outcome.error is not None or not may_hold_surrogates(outcome.record):
        return outcome
    path = piece.rejects if job.drops(outcome.added) else piece.output
    return refuse_surrogates(outcome, job) if is_parquet(path or "") else outcome


def _checksum(record: Record, before: int) -> int:
    return zlib.crc32(record.unparsed.encode() if record.unparsed else record.raw, before)


def _pass_finished(records: Iterator[Record], start: Checkpoint, piece: Piece) -> None:
    """A pipe has no stamp, so this is what shows that it brings the same records again."""
    checksum = 0
    for record in islice(records, start.tally.documents):
        checksum = _checksum(record, checksum)
    if checksum != start.checksum or (start.done and next(records, None)):
        raise cannot_resume(str(piece.output), "the input has changed")


class _Writer:
    """Sorts outcomes between the output and the rejects, counts them, and commits both as one."""

    def __init__(
        self,
        job: Job,
        state: State,
        sinks: list[Sink],
        start: Checkpoint,
        meter: Meter,
        languages: tuple[str, ...],
    ) -> None:
        self._only_english = set(languages) <= {"en"}
        self._job, self._state, self._sinks, self._meter = job, state, sinks, meter
        self.places, self._checksum = start.places, start.checksum
        self.tally = meter.current = start.tally + Tally()
        self._pending: list[list[Outcome]] = [[] for _ in sinks]
        self._pending_bytes = 0
        self._committed = time.monotonic()
        self._failure: Exception | None = None

    def add(self, outcome: Outcome) -> None:
        job, tally, record = self._job, self.tally, outcome.record
        destination: int | None = 0
        if outcome.error is not None:
            message = f"{record.file}:{record.line}: {outcome.error}"
            if job.on_error == "stop":
                raise NaonError(message)
            tally.errors += 1
            tally.first_error = tally.first_error or message
            destination = None if job.on_error == "skip" else 0
        else:
            tally.truncated += outcome.added.get("truncated", 0)
            for hint in hints(outcome, job, first=not tally.documents):
                self._meter.warn(hint)
            tally.changed += bool(outcome.added.get("moves"))
            if tally.documents < _LANGUAGE_FIRST or not tally.documents % _LANGUAGE_EVERY:
                self._vote(record.document)
            if "score" in outcome.added:
                self._count_score(record, outcome.result)
            if job.drops(outcome.added):
                tally.dropped += 1
                destination = 1 if job.rejects else None
        tally.documents += 1
        self._checksum = _checksum(record, self._checksum)
        if destination is not None:
            self._pending[destination].append(outcome)
        # A dropped record counts too, since a kept one may hold its Arrow batch.
        self._pending_bytes += record.size
        if self._pending_bytes >= MAX_PENDING_BYTES:
            self.commit()

    def _count_score(self, record: Record, result: Score) -> None:
        tally, band = self.tally, samples.band_of(result.score)
        if result.score is None:
            tally.unscored += 1
        else:
            tally.histogram[band] += 1
        if not self._job.report:
            return
        key = samples.key_of(record.file, record.line, record.raw)
        if samples.has_room(tally.samples, band, key):
            name = f"{record.file}:{record.line}"
            if isinstance(own := record.fields.get("id"), str | int):
                name += f", id {own}"
            sample = samples.sample_of(key, name, given_sentences(record, self._job), result)
            tally.samples = samples.merged(tally.samples, [sample])

    def _vote(self, document: str | list[str]) -> None:
        sentences = [document] if isinstance(document, str) else document
        if self._only_english:
            language = self._job.task.language or language_of(sentences) or "en"
            self.tally.english += language == "en"
            self.tally.foreign += language != "en"

    def pause(self) -> None:
        self._meter.check_language()
        in_parts = isinstance(self._sinks[0], Parts)
        if not in_parts or time.monotonic() - self._committed >= PART_SECONDS:
            self.commit()

    def commit(self, done: bool = False) -> None:
        if self._failure:
            raise self._failure
        try:
            writes = zip(self._sinks, self._pending, self.places, strict=True)
            self.places = [sink.append(outcomes, place) for sink, outcomes, place in writes]
            self._state.save(Checkpoint(self.places, self.tally + Tally(), self._checksum, done))
        except Exception as failure:
            self._failure = failure
            raise
        self._pending, self._pending_bytes = [[] for _ in self._sinks], 0
        self._committed = time.monotonic()


def run_in_folder(piece: Piece, job: Job, pipeline: "Pipeline", meter: Meter) -> Tally:
    """For a piece whose folder's own state has vouched for the inputs, options and model."""
    # A worker that Ray has given up for dead may take a moment to go.
    with locked(piece.state, str(piece.output), wait=True):
        state = load_state(piece.state) or State(piece.state)
        return run_piece(piece, job, pipeline, state, open_sinks(piece, job), meter)
