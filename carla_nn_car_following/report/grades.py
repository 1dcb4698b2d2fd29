"""The ranking of a folder of controllers, and the page of a file that did not run to the end."""

import os
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from ..evaluation.grading import RANKING_RULE, Submission
from ..evaluation.runs import Row
from .rendering import render


def write_ranking_page(
    path: Path, ranking: list[Row], pages: Mapping[str, Path], warnings: Sequence[str]
) -> None:
    """`pages` has each file's page of feedback."""
    relative = {name: Path(os.path.relpath(page, path.parent)) for name, page in pages.items()}
    links = {name: quote(page.as_posix(), errors="replace") for name, page in relative.items()}
    title = f"Ranking of {len(ranking)} controller {'files' if len(ranking) > 1 else 'file'}"
    render(
        path,
        "ranking.html.j2",
        warnings=warnings,
        title=title,
        rule=RANKING_RULE,
        ranking=ranking,
        links=links,
    )


def write_failure_page(path: Path, submission: Submission) -> None:
    file = submission.path.name if submission.path.suffix.lower() == ".py" else "FILE.py"
    command = shlex.join(["python", "main.py", "--mode", "run", f"--controller={file}"])
    render(path, "failure.html.j2", title=submission.name, submission=submission, command=command)
