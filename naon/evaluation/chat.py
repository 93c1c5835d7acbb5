"""A client for OpenAI-compatible chat endpoints, which retries, and remembers its replies."""

import hashlib
import json
import os
import re
import sqlite3
import time
from contextlib import closing
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from threading import Event
from typing import Any

import urllib3
from urllib3.exceptions import HTTPError, InvalidHeader

from naon.errors import NaonError, UsageError
from naon.evaluation.predictions import check_format
from naon.storage.cache import cache_folder

KEY_VARIABLE = "OPENAI_API_KEY"
CACHE_FORMAT = 1
_PASSING = (408, 409, 425, 429, 500, 502, 503, 504, 529)
_BAD_REQUEST = (400, 413, 422)
# Some hosted models refuse these. The cap is tried under both names before it is left out.
_OPTIONAL = ("temperature", "max_tokens", "max_completion_tokens")
_UNSUPPORTED = re.compile(
    r"unsupported|(not|n't) (be )?(support|permitted|allowed)|unrecogni[sz]ed|unknown (param|field)"
    r"|deprecated",
    re.IGNORECASE,
)
_TOO_LONG = re.compile(r"too (large|long|big|many)|exceed|context|at most", re.IGNORECASE)


@dataclass(frozen=True)
class Reply:
    text: str
    cut: bool
    """Whether it ended at the limit of tokens."""
    cached: bool = False


class RequestRefused(NaonError):
    """The endpoint is there, and won't take this request. The caller adds what to do."""


def default_cache() -> Path:
    return cache_folder() / "llm.sqlite"


class Chat:
    """Safe to share between threads."""

    def __init__(self, url: str, cache: Path, workers: int, timeout: float, retry_for: float):
        self._url = _base(url)
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"${KEY_VARIABLE} holds a character that no key has; set it again")
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        # Without retries urllib3 follows no redirect, so the key goes to the named host alone.
        self._pool = urllib3.PoolManager(
            headers=headers | {"Content-Type": "application/json"},
            maxsize=workers,
            retries=False,
            timeout=timeout,
        )
        self._cache, self._retry_for = cache, retry_for
        self._refused: set[str] = set()
        self._reached, self._closed = Event(), Event()
        cache.parent.mkdir(parents=True, exist_ok=True)
        found = self._query("PRAGMA user_version")[0][0]
        check_format(found or CACHE_FORMAT, CACHE_FORMAT, cache)
        self._query("CREATE TABLE IF NOT EXISTS replies (request TEXT PRIMARY KEY, reply TEXT)")
        self._query(f"PRAGMA user_version = {CACHE_FORMAT}")

    def only_model(self) -> str:
        """The endpoint's model, if it has just one."""
        match self._call("models").get("data"):
            case [{"id": str(name)}]:
                return name
        raise UsageError(f"{self._url} doesn't list exactly one model; choose with --llm-model")

    def reply(self, model: str, prompt: str, max_tokens: int) -> Reply:
        request = {
            "model": model,
            "messages": [{"role": "user", "content": prompt}],
            "temperature": 0,
            "max_tokens": max_tokens,
        }
        # Of the request as it is before any refusal, so that every run finds the same replies.
        key = hashlib.sha256(json.dumps([self._url, request]).encode()).hexdigest()
        if rows := self._query("SELECT reply FROM replies WHERE request = ?", key):
            return Reply(**json.loads(rows[0][0]), cached=True)
        body = self._call("chat/completions", request)
        match body.get("choices"):
            case [{"message": dict(message)} as choice, *_]:
                reply = Reply(
                    _text(message.get("content")), choice.get("finish_reason") == "length"
                )
            case _:
                sent = self._quoted(json.dumps(body))
                raise self._failure(f"sent no chat completion but {sent}; check the URL, or retry")
        stored = json.dumps({"text": reply.text, "cut": reply.cut})
        self._query("INSERT OR REPLACE INTO replies VALUES (?, ?)", key, stored)
        return reply

    def close(self) -> None:
        """Also ends any wait to retry."""
        self._closed.set()
        self._pool.clear()

    def _query(self, statement: str, *values: str) -> list[Any]:
        try:
            with closing(
                sqlite3.connect(self._cache, timeout=60, isolation_level=None)
            ) as database:
                return database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise NaonError(f"can't use {self._cache} ({error}); change --llm-cache") from error

    def _call(self, path: str, request: dict[str, Any] | None = None) -> dict[str, Any]:
        """Retries for a span of time, which urllib3's `Retry`, a count of attempts, can't do.

        Nor can `close` end its sleep, and it sleeps on a `Retry-After` that is past the deadline.
        """
        deadline = None
        for attempt in count():
            sent = self._accepted(request or {})
            wait = min(0.5 * 2 ** min(attempt, 6), 30.0)
            try:
                response = self._pool.request(
                    "POST" if sent else "GET",
                    f"{self._url}/{path}",
                    body=json.dumps(sent).encode() if sent else None,
                )
            except HTTPError as error:
                problem = f"didn't answer ({str(error).rpartition(': ')[2]})"
                if not self._reached.is_set():
                    raise self._failure(f"{problem}; check the URL and --timeout") from error
            else:
                self._reached.set()
                text = response.data.decode(errors="replace")
                if response.status == 200:
                    return self._parsed(text)
                if response.status in _BAD_REQUEST and (refused := _unsupported(sent, text)):
                    self._refused |= refused
                    continue
                problem = f"answered {response.status}: {self._quoted(text)}"
                if response.status in _BAD_REQUEST and sent:
                    raise RequestRefused(f"{self._url} {problem}")
                if response.status not in _PASSING:
                    raise self._failure(
                        f"{problem}; check the URL, --llm-model and ${KEY_VARIABLE}"
                    )
                wait = max(wait, _retry_after(response))
            deadline = deadline or time.monotonic() + self._retry_for
            if time.monotonic() + wait > deadline or self._closed.wait(wait):
                break
        raise self._failure(f"{problem}; run again, which keeps the replies so far")

    def _accepted(self, request: dict[str, Any]) -> dict[str, Any]:
        refused = set(self._refused)
        if "max_tokens" in refused and "max_tokens" in request:
            request = request | {"max_completion_tokens": request["max_tokens"]}
        return {name: value for name, value in request.items() if name not in refused}

    def _parsed(self, text: str) -> dict[str, Any]:
        try:
            return {**json.loads(text)}
        except (ValueError, TypeError, RecursionError):
            raise self._failure(f"sent no JSON object but {self._quoted(text)}") from None

    def _quoted(self, text: str) -> str:
        """Some endpoints echo the key."""
        return " ".join((text.replace(self._key, "…") if self._key else text).split())[:200]

    def _failure(self, problem: str) -> NaonError:
        return NaonError(f"{self._url} {problem}")


def _unsupported(sent: dict[str, Any], refusal: str) -> set[str]:
    """The parameters that the model doesn't take at all, unlike a cap that one request passes."""
    if not _UNSUPPORTED.search(refusal) or _TOO_LONG.search(refusal):
        return set()
    return {name for name in _OPTIONAL if name in sent and name in refusal}


def _text(content: object) -> str:
    """A message's content is a string, or a list of typed parts."""
    match content:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case list(parts):
            return "".join(map(_text, parts))
    return ""


def _base(url: str) -> str:
    try:
        parts = urllib3.util.parse_url(url)
    except HTTPError:
        parts = urllib3.util.Url()
    if parts.scheme not in ("http", "https") or not parts.host or parts.auth or parts.query:
        raise UsageError(f"write --llm as http://HOST:PORT/v1, and put any key in ${KEY_VARIABLE}")
    path = (parts.path or "").rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc}{path or '/v1'}"


def _retry_after(response: urllib3.BaseHTTPResponse) -> float:
    try:
        return urllib3.Retry().get_retry_after(response) or 0.0
    except InvalidHeader:
        return 0.0
