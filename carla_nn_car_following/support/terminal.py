"""Fits text into a terminal: its width, and the characters that it can show."""

import textwrap
import unicodedata
from collections.abc import Sequence

WIDTH = 100  # columns


def wrapped(text: str) -> str:
    """Long lines are broken between words. A table's row and an indented line, such as a command, are not."""
    return "\n".join(line if line.startswith((" ", "|")) else filled(line) for line in text.split("\n"))


def listed(start: str, items: Sequence[str]) -> str:
    """The items after a colon. Lines are broken between the items."""
    lines = [f"{start}:"]
    for item in (*(f"{each};" for each in items[:-1]), *items[-1:]):
        fits = len(with_fillers(f"{lines[-1]} {item}")) <= WIDTH
        lines.append(f"{lines.pop()} {item}" if fits else f"  {item}")
    return "\n".join(filled(line, "  ", break_words=True) for line in lines)


def filled(line: str, indent: str = "", break_words: bool = False) -> str:
    """One line as several. A long path stays whole, but Chinese has no spaces, so it may break anywhere."""
    padded = with_fillers(line)
    if len(padded) <= WIDTH:
        return line
    break_words = break_words or padded != line
    # A column stays spare where a break may fall between a wide character and its filler.
    wrapper = textwrap.TextWrapper(
        WIDTH - break_words, "", indent, break_long_words=break_words, break_on_hyphens=False
    )
    return wrapper.fill(padded).replace("\0", "")


def with_fillers(text: str) -> str:
    """A wide character takes two columns. It gets a filler after it, so that `len` counts columns."""
    return "".join(sign + "\0" if unicodedata.east_asian_width(sign) in "WF" else sign for sign in text)


def ascii_powers(text: str) -> str:
    """m/s2 for m/s², since old consoles show only ASCII."""
    return text.translate(str.maketrans("²³", "23"))
