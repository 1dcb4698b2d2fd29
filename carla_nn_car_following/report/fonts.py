"""Users' names in pictures: as text and not as formulas, in a font that has their letters."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from matplotlib import font_manager
from matplotlib.font_manager import FontProperties
from matplotlib.ft2font import FT2Font

from .table import printable

MAX_LETTERS = 120

log = logging.getLogger(__name__)


def plain_text(name: object, keyword: str = "s") -> dict[str, Any]:
    """Arguments of `Figure.text`, or of a method that takes its text by another keyword."""
    (text,), font = plain_texts([name])
    return {keyword: text, "fontproperties": font}


def plain_texts(names: Iterable[object]) -> tuple[list[str], FontProperties]:
    """With one font for them all."""
    texts, font = [printable(name)[:MAX_LETTERS] for name in names], FontProperties()
    letters = frozenset("".join(texts))
    missing = _missing(font_manager.findfont(font), letters)
    if missing:
        path, missing = _best_font(letters)
        font = FontProperties(fname=path)
    if missing:
        _say_once()
    replaced = str.maketrans(dict.fromkeys(missing, "?") | {"$": r"\$"})
    return [text.translate(replaced) for text in texts], font


def _missing(path: str, letters: frozenset[str]) -> set[str]:
    font = FT2Font(path)
    return {letter for letter in letters if not font.get_char_index(ord(letter))}


@cache
def _best_font(letters: frozenset[str]) -> tuple[str, set[str]]:
    return min(_candidates(letters), key=lambda candidate: len(candidate[1]))


def _candidates(letters: frozenset[str]) -> Iterator[tuple[str, set[str]]]:
    """The system is asked anew, since matplotlib's own list lacks the fonts installed after its first use."""
    plainest_first = sorted(
        font_manager.findSystemFonts(), key=lambda path: ("bold" in path.lower(), len(path), path)
    )
    for path in (font_manager.findfont(FontProperties()), *plainest_first):
        with suppress(OSError, RuntimeError):  # a damaged font
            if FT2Font(path).scalable and "lastresort" not in path.lower():  # that one has only boxes
                yield path, (missing := _missing(path, letters))
                if not missing:
                    return


@cache
def _say_once() -> None:
    log.warning(
        "no installed font has all the letters of a name, so pictures show '?' for some. "
        "For Chinese on Ubuntu: sudo apt install fonts-wqy-microhei"
    )
