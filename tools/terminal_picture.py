"""Draw the README's picture from a real run. Run it in the checkout, with `naon` on the path.

python tools/terminal_picture.py docs/terminal.svg
"""

import io
import os
import re
import subprocess
import sys
from pathlib import Path

from rich.console import Console
from rich.text import Text

COLUMNS = 92
COMMANDS = (
    "sed -n 2p examples/shuffled.jsonl | naon-order -",
    "naon repair examples/notes.md",
    "naon score examples/pages.jsonl --transitions",
)


def shown_in_a_terminal(command: str) -> str:
    """Its standard output. The summary on standard error is left out."""
    run = subprocess.run(
        ["script", "--quiet", "--return", "--command", f"{command} 2>/dev/null", os.devnull],
        env=os.environ | {"COLUMNS": str(COLUMNS), "TERM": "xterm-256color"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        check=True,
    )
    return run.stdout


def main(out: str) -> None:
    console = Console(record=True, width=COLUMNS, file=io.StringIO(), force_terminal=True)
    for command in COMMANDS:
        console.print(Text(f"$ {command}", "bold green"))
        console.print(Text.from_ansi(shown_in_a_terminal(command).rstrip()), end="\n\n")
    picture = console.export_svg(title="naon")
    # The picture must not fetch fonts.
    Path(out).write_text(re.sub(r"@font-face \{.*?\}", "", picture, flags=re.DOTALL), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
