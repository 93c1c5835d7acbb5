"""With no model named, each document goes to the packaged model that knows its language."""

import hashlib
import json
import logging
import time
from collections.abc import Callable
from dataclasses import replace
from threading import Lock

from naon.backends.protocol import Backend
from naon.errors import ForeignError, NaonError, option
from naon.storage.locate import fingerprint, local_folder, locate_model
from naon.tasks.pipeline import Pipeline

ENGLISH, OTHERS = "default", "multilingual"
# A fetch that failed isn't tried again for each document.
_SECONDS_BETWEEN_FETCHES = 600.0


class Router(Pipeline):
    """The pipeline of the English model, which opens the other one when it is first needed."""

    def __init__(self, open_backend: Callable[[str], Backend]) -> None:
        super().__init__(open_backend(ENGLISH))
        folder = local_folder(OTHERS)
        both = hashlib.sha256(f"{self.manifest.fingerprint}{fingerprint(folder)}".encode())
        self.manifest = replace(self.manifest, fingerprint=both.hexdigest()[:16])
        self._languages = json.loads((folder / "config.json").read_bytes())["languages"]
        self._open_backend, self._lock = open_backend, Lock()
        self._other: Pipeline | None = None
        self._failure, self._next_fetch, self._closed = "", 0.0, False

    def knows(self, language: str | None) -> bool:
        return super().knows(language) or language in self._languages

    def reader_for(self, language: str | None) -> Pipeline:
        if super().knows(language):
            return self
        if language not in self._languages:
            raise ForeignError(
                f'it is in a language, "{language}", that no packaged model knows; '
                f"to try one all the same, give {option('model', OTHERS)}"
            )
        with self._lock:
            if self._closed:
                raise NaonError("this Orderer is closed; make a new one")
            if not self._other and self._fetched():
                self._other = Pipeline(self._open_backend(OTHERS))
        if not self._other:
            raise ForeignError(f'its language, "{language}", needs {OTHERS}, but {self._failure}')
        return self._other

    def close(self) -> None:
        self._closed = True
        super().close()
        if self._other:
            self._other.close()

    def _fetched(self) -> bool:
        if time.monotonic() < self._next_fetch:
            return False
        try:
            locate_model(OTHERS)
        except (NaonError, OSError) as error:
            logging.getLogger("naon").warning("going on without %s: %s", OTHERS, error)
            self._failure = str(error)
            self._next_fetch = time.monotonic() + _SECONDS_BETWEEN_FETCHES
            return False
        return True
