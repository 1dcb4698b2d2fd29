"""Reads the commands of the manual, and compares what they print with what the manual shows."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def sections(page):
    """The text under each heading of the second level."""
    parts = (DOCS / page).read_text(encoding="utf-8").split("\n## ")[1:]
    return dict(part.split("\n", 1) for part in parts)


def steps(section):
    """For each block of commands: the words of each command, and the output that is shown for the block."""
    found = re.findall(r"```bash\n(.*?)```\s+(?:```text\n(.*?)```)?", section, re.S)
    return [
        ([shlex.split(line) for line in lines.replace("\\\n", " ").splitlines()], shown)
        for lines, shown in found
    ]


def tutorial_step(number):
    (section,) = [
        text for heading, text in sections("tutorial.md").items() if heading.startswith(f"{number}.")
    ]
    return steps(section)


def assert_shown(shown, printed, same_numbers=True):
    """`shown` holds lines of the output, with ... for what is left out."""
    assert shown.strip(".\n"), "the manual shows no output"
    shown, printed = (re.sub(" +", " ", text) for text in (shown, printed))
    if not same_numbers:
        shown, printed = (re.sub(r"[-+]?\d+([.,]\d+)*|-{3,}", "#", text) for text in (shown, printed))
    for line in shown.splitlines():
        pattern = ".*".join(re.escape(part.strip()) for part in line.split("..."))
        assert re.search(pattern, printed), f"{line}\n{printed}"
