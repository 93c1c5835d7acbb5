"""The language-model baseline of the paper's Appendix A."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from naon.errors import NaonError
from naon.evaluation.chat import Chat, Reply, RequestRefused
from naon.evaluation.prompts import Prompt, Style, read_reply, write_prompt
from naon.evaluation.trials import Prediction, Progress, Run, Trial, answered
from naon.options import RETRY_FOR, TIMEOUT, check_positive
from naon.storage.cache import cache_folder
from naon.text.tokenizing import normalise


@dataclass(frozen=True)
class Llm:
    url: str
    model: str | None = None
    prompt: Prompt = "P3"
    style: Style = "dict"
    cache: Path | None = None
    max_tokens: int | None = None
    workers: int = 1
    timeout: float = TIMEOUT
    retry_for: float = RETRY_FOR

    def __post_init__(self) -> None:
        check_positive("--timeout", self.timeout)

    @property
    def cache_file(self) -> Path:
        return self.cache or cache_folder() / "llm.sqlite"


def run_llm(llm: Llm, trials: Sequence[Trial], progress: Progress) -> Run:
    chat = Chat(llm.url, llm.cache_file, llm.timeout, llm.retry_for)
    model = llm.model or chat.only_model()

    def ask(trial: Trial) -> tuple[Prediction, Reply]:
        sentences, n = list(map(normalise, trial.shown)), len(trial.shuffle)
        # Room for the paragraph and the order, so that only a model in a loop is cut short.
        room = llm.max_tokens or sum(len(text.encode()) for text in sentences) // 2 + 8 * n + 64
        try:
            reply = chat.reply(model, write_prompt(sentences, llm.prompt, llm.style), room)
        except RequestRefused as error:
            name = f'document "{trial.id[:80]}"' if trial.id else "a document"
            raise NaonError(
                f"{error}; check --llm-model, or if {name} of {n} sentences is too long for the "
                "model, lower --max-sentences or --llm-max-tokens"
            ) from error
        answer = [trial.shuffle[k] if 0 <= k < n else -1 for k in read_reply(reply.text, n)]
        return answered(trial, answer), reply

    predictions, hits, cut, start = [], 0, 0, time.perf_counter()
    pool = ThreadPoolExecutor(llm.workers)
    try:
        for prediction, reply in pool.map(ask, trials):
            predictions.append(prediction)
            hits += reply.cached
            cut += reply.cut
            progress(model, len(predictions), len(trials))
    finally:
        chat.close()
        pool.shutdown(wait=False, cancel_futures=True)
    # With replies from the cache, the time says nothing of the model.
    seconds = None if hits else time.perf_counter() - start
    details = {"prompt": llm.prompt, "input": llm.style, "cached": hits, "cut_short": cut}
    return Run(model, predictions, seconds, details)
