"""The commands that the manual tells its reader to run."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def block(after: str, language: str, page: str) -> str:
    """The first block of code in a language that follows a phrase."""
    rest = (DOCS / page).read_text().split(after, 1)[1]
    return re.findall(rf"```{language}\n(.*?)```", rest, re.DOTALL)[0]


def commands(after: str, page: str = "operations.md") -> list[list[str]]:
    return [shlex.split(line, comments=True) for line in block(after, "sh", page).splitlines()]
