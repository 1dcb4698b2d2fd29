"""The ranking of a folder of controllers, and the page of a file that did not run to the end."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from ..evaluation.grading import Grading, Submission
from .rendering import render


def write_ranking_page(
    path: Path, grading: Grading, links: Mapping[str, str], warnings: Sequence[str]
) -> None:
    """`links` has each file's page of feedback, as a path from the folder of this page."""
    addresses = {name: quote(Path(link).as_posix(), errors="replace") for name, link in links.items()}
    title = f"Ranking of {len(grading.entries)} controller file{'s' * (len(grading.entries) > 1)}"
    render(path, "ranking.html.j2", warnings=warnings, title=title, grading=grading, links=addresses)


def write_failure_page(path: Path, submission: Submission) -> None:
    file = submission.path.name if submission.path.suffix.lower() == ".py" else "FILE.py"
    command = shlex.join(["python", "main.py", "--mode", "run", f"--controller={file}"])
    render(path, "failure.html.j2", title=submission.name, submission=submission, command=command)
