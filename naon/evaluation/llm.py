"""The language-model baseline of the paper's Appendix A."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from naon.errors import NaonError
from naon.evaluation.chat import Chat, Reply, RequestRefused
from naon.evaluation.plan import Evaluation
from naon.evaluation.prompts import read_reply, write_prompt
from naon.evaluation.trials import Prediction, Progress, Run, Trial, answered
from naon.text.tokenizing import normalise


def run_llm(plan: Evaluation, trials: Sequence[Trial], progress: Progress) -> Run:
    chat = Chat(str(plan.llm), plan.replies_file, plan.engine.timeout, plan.engine.retry_for)
    model = plan.llm_model or chat.only_model()

    def ask(trial: Trial) -> tuple[Prediction, Reply]:
        sentences, n = list(map(normalise, trial.shown)), len(trial.shuffle)
        # Room for the paragraph and the order, so that only a model in a loop is cut short.
        room = sum(len(text.encode()) for text in sentences) // 2 + 8 * n + 64
        prompt = write_prompt(sentences, plan.llm_prompt, plan.llm_input)
        try:
            reply = chat.reply(model, prompt, plan.llm_max_tokens or room)
        except RequestRefused as error:
            name = f'document "{trial.id[:80]}"' if trial.id else "a document"
            raise NaonError(
                f"{error}; check --llm-model, or if {name} of {n} sentences is too long for the "
                "model, lower --max-sentences or --llm-max-tokens"
            ) from error
        answer = [trial.shuffle[k] if 0 <= k < n else -1 for k in read_reply(reply.text, n)]
        return answered(trial, answer), reply

    predictions, hits, cut, start = [], 0, 0, time.perf_counter()
    pool = ThreadPoolExecutor(plan.engine.workers or 1)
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
    details = {"prompt": plan.llm_prompt, "input": plan.llm_input, "cached": hits, "cut_short": cut}
    return Run(model, predictions, seconds, details)
