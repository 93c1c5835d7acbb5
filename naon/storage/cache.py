"""Where downloads are kept, and why one failed."""

import os
import re
import time
from contextlib import suppress
from pathlib import Path
from urllib.request import getproxies


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser().absolute() / "naon"


def download_cause(error: BaseException) -> str:
    """The first error of the chain. The libraries above it blame the Hub for everything."""
    from huggingface_hub import constants

    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set"
    while earlier := error.__cause__ or error.__context__:
        error = earlier
    cause = str(error).strip().split("\n")[0] or type(error).__name__
    if proxies := [f"${kind.upper()}_PROXY" for kind in getproxies() if kind in ("https", "all")]:
        cause += f", with the proxy in {' or '.join(proxies)}"
    return re.sub(r"://[^/\s]*@", "://", cause)


def downloads() -> dict[str, int]:
    """The bytes so far of each model that is being fetched.

    Several libraries fetch models, and what they share is the Hub's cache.
    """
    from huggingface_hub.constants import HF_HUB_CACHE

    found: dict[str, int] = {}
    for file in Path(HF_HUB_CACHE).glob("models--*/blobs/*.incomplete"):
        with suppress(OSError):
            if (status := file.stat()).st_mtime > time.time() - 60:
                name = file.parts[-3].removeprefix("models--").replace("--", "/")
                found[name] = max(found.get(name, 0), status.st_size)
    return found
