"""Draws users' names in plots as plain text, not as formulas, and in a font that has their letters."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import matplotlib
from matplotlib import font_manager
from matplotlib.font_manager import FontProperties

from ..support.warnings import ADVICE
from .table import printable

MAX_LETTERS = 120
# For letters that matplotlib's own font lacks. In a collection, older releases see only the first family.
FALLBACK_FAMILIES = (
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Micro Hei", "WenQuanYi Zen Hei"),  # Linux
    *("Microsoft YaHei", "SimHei", "Yu Gothic", "Malgun Gothic"),  # Windows
    *("PingFang SC", "Hiragino Sans GB", "Arial Unicode MS"),  # macOS
    "Droid Sans Fallback",
)
FALLS_BACK = matplotlib.__version_info__ >= (3, 6)  # before that, one font draws a whole text

log = logging.getLogger(__name__)


def plain_text(name: object, keyword: str = "s") -> dict[str, Any]:
    """Arguments of `Figure.text`, or of a method that takes its text by another keyword."""
    (text,), font = plain_texts([name])
    return {keyword: text, "fontproperties": font}


def plain_texts(names: Iterable[object]) -> tuple[list[str], FontProperties]:
    """The texts to draw, and one font setting that covers them all."""
    texts, font = [printable(name)[:MAX_LETTERS] for name in names], FontProperties()
    letters = {*"".join(texts), *"lp?"}  # matplotlib measures the height of every line on "lp"
    families = list(font.get_family())
    missing = _missing(letters, families[:1])
    for family in _installed_fallbacks() if missing else ():
        choice = [*families, family] if FALLS_BACK else [family]
        left = _missing(letters, choice)
        if left < missing:  # a subset: Droid Sans Fallback alone would lose the Latin letters
            families, missing = choice, left
    if missing:
        _say_once()
    font.set_family(families)
    # matplotlib would warn of each missing letter, in each picture.
    replaced = str.maketrans(dict.fromkeys(missing, "?") | {"$": r"\$"})
    return [text.translate(replaced) for text in texts], font


def _missing(letters: set[str], families: Sequence[str]) -> set[str]:
    paths = [font_manager.findfont(FontProperties(family=[each])) for each in families]
    fonts = [font_manager.get_font(path) for path in paths]
    return {letter for letter in letters if not any(font.get_char_index(ord(letter)) for font in fonts)}


@cache
def _installed_fallbacks() -> list[str]:
    """The fallback families that are installed. matplotlib would warn about each absent one."""
    manager = font_manager.fontManager
    # matplotlib's font list lacks the fonts that were installed after its first use.
    for path in {*font_manager.findSystemFonts()} - {font.fname for font in manager.ttflist}:
        with suppress(OSError, RuntimeError, ValueError):  # a damaged font, or one of bitmaps
            manager.addfont(path)
    installed = {font.name for font in manager.ttflist}
    return [family for family in FALLBACK_FAMILIES if family in installed]


@cache
def _say_once() -> None:
    log.warning(
        "no installed font has all the letters of a name, so pictures show '?' for some. "
        "For Chinese on Ubuntu: sudo apt install fonts-wqy-microhei",
        extra=ADVICE,
    )
