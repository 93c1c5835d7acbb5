"""Asking a language model for an order, as in the paper's Appendix A, and reading its reply.

The wording is this project's own, written from the paper's account of its prompts.
"""

import json
import re
from collections.abc import Sequence
from typing import Literal

Prompt = Literal["P0", "P1", "P2", "P3"]
Style = Literal["list", "dict"]

_TASK = (
    "The sentences of one paragraph have been shuffled, and are given below as {container}. "
    "Work out the order in which they make the most coherent paragraph. "
)
_FORM = '"Order:" followed by the {labels} in their new order, separated by commas, each used once.'
_STEPS = "First write out the coherent paragraph. Then end with one line: " + _FORM
PROMPTS = {
    "P0": "Put these shuffled sentences in order. Reply with only their {labels}.",
    "P1": _TASK + "Reply with only one line: " + _FORM,
    "P2": _TASK + _STEPS,
    "P3": _TASK + _STEPS + " There are {count} sentences, so that line must have exactly {count}.",
}
_WORDS = {
    "list": {"container": "a JSON list", "labels": "sentence numbers (the first listed is 1)"},
    "dict": {"container": "a JSON object from keys to sentences", "labels": "sentence keys"},
}

_MARKER = re.compile(r"order[*\"]*\s*(?:is\s*)?:", re.IGNORECASE)
_GAP = r"(?:[\s,;>→\"'*-]|\band\b)+"
_KEY, _NUMBER = r"\bs\d{1,4}\b", r"\b\d{1,4}\b"
_LIST = re.compile("|".join(f"{label}(?:{_GAP}{label})+" for label in (_KEY, _NUMBER)))

# A line of a numbered list, such as "1. 3", whose first number is no label.
_RANK = re.compile(r"^ ?\d{1,4}[.):] +(?=\**(?:sentence )?(\d{1,4})[*. ]*$).*", re.MULTILINE)


def write_prompt(sentences: Sequence[str], prompt: Prompt, style: Style) -> str:
    given = {f"s{k}": text for k, text in enumerate(sentences, 1)} if style == "dict" else sentences
    instruction = PROMPTS[prompt].format(count=len(sentences), **_WORDS[style])
    return f"{instruction}\n\n{json.dumps(given, ensure_ascii=False, indent=0)}"


def read_reply(reply: str, count: int) -> list[int]:
    """The indices, from 0, that a reply lists. They needn't be a permutation.

    It takes the first list after an "Order:": the last such list of `count` labels, or else the
    last of any length. Without an "Order:", it takes the reply's last list.
    """
    text = _RANK.sub(r"\1", reply.lower().rpartition("</think>")[2])
    answers = [_lists(part)[0] for part in _MARKER.split(text)[1:]] or _lists(text)[-1:]
    numbers = ([answer for answer in answers if len(answer) == count] or answers)[-1]
    # Counting from 0 is no mistake of order.
    return numbers if sorted(numbers) == list(range(count)) else [n - 1 for n in numbers]


def _lists(text: str) -> list[list[int]]:
    """Where there is no list, the keys make one, wherever they stand."""
    found = _LIST.findall(text) or [" ".join(re.findall(_KEY, text))]
    return [list(map(int, re.findall(r"\d+", labels))) for labels in found]
