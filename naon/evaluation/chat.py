"""An OpenAI-compatible chat endpoint, whose replies are kept on disk."""

import hashlib
import json
import math
import os
import re
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from naon.errors import NaonError, UsageError
from naon.extras import require
from naon.storage.locate import check_format

CACHE_FORMAT = 1
_OPENAI = re.compile(r"https://(\w+\.)?api\.openai\.com(:443)?/")
_PLAIN_HEADERS = {"host", "accept", "content-length", "content-type", "user-agent"}
# Some hosted models refuse these. The cap is tried under both names before it is left out.
_OPTIONAL = ("temperature", "max_tokens", "max_completion_tokens")
_UNSUPPORTED = re.compile(
    r"(?i)unsupported|(not|n't) (be )?(support|permitted|allowed)|unrecogni[sz]ed|deprecated"
    r"|unknown (param|field)"
)
_TOO_LONG = re.compile(r"(?i)too (large|long|big|many)|exceed|context|at most")


@dataclass(frozen=True)
class Reply:
    text: str
    cut: bool
    """Whether it ended at the limit of tokens."""
    cached: bool = False


class RequestRefused(NaonError):
    """The endpoint is there, and won't take this request. The caller adds what to do."""


def key_variable(url: str) -> str:
    """OpenAI's key goes to OpenAI alone."""
    return "OPENAI_API_KEY" if _OPENAI.match(url) else "NAON_LLM_API_KEY"


class Chat:
    """Safe to share between threads."""

    def __init__(self, url: str, cache: Path, timeout: float, retry_for: float):
        self._openai: Any = require("openai", "llm")
        self._url, self._cache = _base(url), cache
        self._variable = key_variable(self._url)
        self._key = os.environ.get(self._variable, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise UsageError(f"${self._variable} holds a character that no key has; set it again")
        http = self._openai.DefaultHttpxClient(
            follow_redirects=False,
            # A proxy could read plain HTTP.
            trust_env=self._url.startswith("https:"),
            event_hooks={"request": [self._sign], "response": [self._note_answer]},
        )
        # The library's waits double from half a second, up to eight.
        retries = math.ceil(min(retry_for, 1e6) / 8) + 3 * (retry_for > 0)
        self._client = self._openai.OpenAI(
            base_url=self._url, api_key="-", timeout=timeout, max_retries=retries, http_client=http
        )
        self._refused: set[str] = set()
        self._reached = self._closed = False
        cache.parent.mkdir(parents=True, exist_ok=True)
        check_format(self._query("PRAGMA user_version")[0][0] or CACHE_FORMAT, CACHE_FORMAT, cache)
        self._query("CREATE TABLE IF NOT EXISTS replies (request TEXT PRIMARY KEY, reply TEXT)")
        self._query(f"PRAGMA user_version = {CACHE_FORMAT}")

    def only_model(self) -> str:
        """The endpoint's model, if it has just one."""
        match self._call({}):
            case {"data": [{"id": str(name)}]}:
                return name
        raise UsageError(f"{self._url} doesn't list exactly one model; choose with --llm-model")

    def reply(self, model: str, prompt: str, max_tokens: int) -> Reply:
        messages = [{"role": "user", "content": prompt}]
        request = {"model": model, "messages": messages, "temperature": 0, "max_tokens": max_tokens}
        # Of the request as it is before any refusal, so that every run finds the same replies.
        key = hashlib.sha256(json.dumps([self._url, request]).encode()).hexdigest()
        if rows := self._query("SELECT reply FROM replies WHERE request = ?", key):
            return Reply(**json.loads(rows[0][0]), cached=True)
        match self._call(request):
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                text, cut = _text(message.get("content")), choice.get("finish_reason") == "length"
            case body:
                raise NaonError(
                    f"{self._said('no chat completion', body)}; check the URL, or retry"
                )
        stored = json.dumps({"text": text, "cut": cut})
        self._query("INSERT OR REPLACE INTO replies VALUES (?, ?)", key, stored)
        return Reply(text, cut)

    def close(self) -> None:
        """Other threads then stop retrying."""
        self._closed = True

    def _note_answer(self, _: object) -> None:
        self._reached = True

    def _sign(self, request: Any) -> None:
        if self._closed:
            raise SystemExit  # The library would retry after any `Exception`.
        # It fills headers from several $OPENAI_... variables, whatever the host.
        if self._variable != "OPENAI_API_KEY":
            for name in set(request.headers) - _PLAIN_HEADERS:
                del request.headers[name]
        if self._key:
            request.headers["Authorization"] = f"Bearer {self._key}"

    def _query(self, statement: str, *values: str) -> list[Any]:
        try:
            with closing(sqlite3.connect(self._cache, timeout=60, isolation_level=None)) as cache:
                return cache.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise NaonError(f"can't use {self._cache} ({error}); change --llm-cache") from error

    def _call(self, request: dict[str, Any]) -> object:
        """The body that answers a request, or without one, that lists the models."""
        refused = set(self._refused)
        if "max_tokens" in refused:
            request = request | {"max_completion_tokens": request["max_tokens"]}
        sent = {name: value for name, value in request.items() if name not in refused}
        # Until the endpoint has answered once, silence means a wrong URL.
        client = self._client if self._reached else self._client.with_options(max_retries=0)
        try:
            if sent:
                return client.post("chat/completions", body=sent, cast_to=object)
            return client.get("models", cast_to=object)
        except (self._openai.APIConnectionError, ValueError) as error:
            problem = self._said("no answer", error.__cause__ or error)
            raise NaonError(f"{problem}; check the URL and --timeout") from None
        except self._openai.APIStatusError as error:
            status, text = error.status_code, error.response.text
        problem = self._said(status, text)
        if sent and status in (400, 413, 422):
            named = {name for name in _OPTIONAL if name in sent and name in text}
            if not named or not _UNSUPPORTED.search(text) or _TOO_LONG.search(text):
                raise RequestRefused(problem)
            self._refused |= named
        elif status < 500 and status not in (408, 409, 429):
            raise NaonError(f"{problem}; check the URL, --llm-model and ${self._variable}")
        elif client is self._client:
            raise NaonError(f"{problem}; run again, which keeps the replies so far")
        return self._call(request)

    def _said(self, what: object, body: object) -> str:
        """Some endpoints echo the key."""
        text = str(body).replace(self._key, "…") if self._key else str(body)
        return f"{self._url} gave {what}: {' '.join(text.split())[:200]}"


def _text(content: object) -> str:
    """A message's content is a string, or a list of typed parts."""
    match content:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case list(parts):
            return "".join(map(_text, parts))
    return ""


def _base(url: str) -> str:
    if not re.fullmatch(r"https?://([\w.-]+|\[[\da-fA-F:]+\])(:\d+)?(/[^\s?#]*)?", url):
        raise UsageError("write --llm as http://HOST:PORT/v1, and put any key in $NAON_LLM_API_KEY")
    parts = urlsplit(url)
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return f"{parts.scheme}://{parts.netloc.lower()}{path or '/v1'}"
