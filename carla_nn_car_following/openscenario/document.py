"""XML from strangers, as elements that know their line and resolve their parameters."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.sax import ContentHandler, SAXParseException

from defusedxml import DefusedXmlException, sax

from ..support.errors import InputError
from ..support.files import read_limited
from .expressions import Value, evaluate, parameter

__all__ = ["Element", "Node", "Refused", "as_flag", "as_number", "as_text", "read_xml"]

MAX_BYTES = 8 * 1024**2
MAX_DEPTH = 40
MAX_ELEMENTS = 100_000


class Refused(InputError):
    """Its message names a file, a line and an element."""


@dataclass(eq=False, slots=True)
class Node:
    tag: str
    attributes: dict[str, str]
    file: Path
    line: int
    children: list[Node] = field(default_factory=list)


def as_text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)


def as_number(value: Value) -> float:
    try:
        number = float(value)
    except (ValueError, OverflowError):
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{as_text(value)[:40]!r} is not a number.")
    return number


def as_flag(value: Value) -> bool:
    text = as_text(value).strip().lower()
    if text not in ("true", "false", "1", "0"):
        raise InputError(f"{text[:40]!r} is neither true nor false.")
    return text in ("true", "1")


@dataclass(eq=False, slots=True)
class Element:
    """A node, with the parameters that hold there."""

    node: Node
    scope: Mapping[str, Value] = field(default_factory=dict)

    @property
    def tag(self) -> str:
        return self.node.tag

    def __contains__(self, attribute: str) -> bool:
        return attribute in self.node.attributes

    def refusal(self, why: str) -> Refused:
        return Refused(f"{self.node.file}, line {self.node.line}: <{self.tag[:60]}> {why[:500]}")

    def unplayable(self, why: str = "") -> Refused:
        return self.refusal(f"cannot be played{': ' if why else ''}{why}.")

    @contextmanager
    def blamed(self, attribute: str = "") -> Iterator[None]:
        """Errors in the block are this element's."""
        try:
            yield
        except Refused:
            raise
        except InputError as error:
            raise self.refusal(f"{attribute}: {error}" if attribute else f"is refused: {error}") from error

    def raw(self, attribute: str, default: str | None = None) -> str:
        text = self.node.attributes.get(attribute, default)
        if text is None:
            raise self.refusal(f"lacks the attribute '{attribute}'.")
        return text

    def value(self, attribute: str, default: object = None) -> Value:
        text = self.raw(attribute, None if default is None else as_text(default)).strip()
        if not text.startswith("$"):
            return text
        with self.blamed(attribute):
            if text.startswith("${") and text.endswith("}"):
                return evaluate(text[2:-1], self.scope)
            return parameter(text[1:], self.scope)

    def text(self, attribute: str, default: str | None = None) -> str:
        return as_text(self.value(attribute, default))

    def number(self, attribute: str, default: float | None = None) -> float:
        value = self.value(attribute, default)
        try:
            number = as_number(value)
        except InputError as error:
            raise self.refusal(f"{attribute}: {error}") from error
        return math.copysign(min(abs(number), 1e12), number)  # so that no product of a few overflows

    def whole(self, attribute: str) -> int:
        if not (number := self.number(attribute)).is_integer():
            raise self.refusal(f"{attribute}: {number:g} is not a whole number.")
        return int(number)

    def flag(self, attribute: str, default: bool | None = None) -> bool:
        with self.blamed(attribute):
            return as_flag(self.value(attribute, default))

    def word(self, attribute: str, *playable: str, default: str | None = None) -> str:
        if (word := self.text(attribute, default)) not in playable:
            raise self.unplayable(f"{attribute} is {word[:40]!r}, and we play {', '.join(playable)}")
        return word

    def path(self, attribute: str) -> Path:
        """Relative to the file that holds this element."""
        return self.node.file.parent / self.text(attribute).replace("\\", "/").replace("\0", "")

    def children(self, *known: str) -> list[Element]:
        """If tags are given, any other child is refused."""
        found = [Element(node, self.scope) for node in self.node.children]
        for child in found if known else ():
            if child.tag not in known:
                raise child.unplayable()
        return found

    def all(self, path: str) -> list[Element]:
        nodes = [self.node]
        for tag in path.split("/"):
            nodes = [child for node in nodes for child in node.children if tag in (child.tag, "*")]
        return [Element(node, self.scope) for node in nodes]

    def find(self, path: str) -> Element | None:
        found = self.all(path)
        if len(found) > 1:
            raise found[1].refusal(f"is one too many in <{self.tag}>.")
        return found[0] if found else None

    def one(self, path: str = "*") -> Element:
        if (found := self.find(path)) is None:
            raise self.refusal("is empty." if path == "*" else f"lacks <{path.removesuffix('/*')}>.")
        return found

    def walk(self) -> Iterator[Element]:
        yield self
        for child in self.children():
            yield from child.walk()


def read_xml(path: Path, root: str) -> Element:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file.")
    element = Element(_parsed(path, status.st_ino, status.st_mtime_ns, status.st_size))
    if element.tag != root:
        raise element.refusal(f"stands where <{root}> should: this is not an {root} file.")
    return element


@lru_cache(maxsize=32)
def _parsed(path: Path, *_version: int) -> Node:
    builder = _Builder(path)
    try:
        sax.parseString(read_limited(path, MAX_BYTES, "an XML file"), builder, forbid_dtd=True)
    except SAXParseException as error:
        raise Refused(
            f"{path}, line {error.getLineNumber()}: not valid XML: {error.getMessage()}."
        ) from error
    except DefusedXmlException as error:
        raise Refused(f"{path}, line {builder.line}: <!DOCTYPE> and entities are not allowed.") from error
    except (ValueError, LookupError) as error:
        raise Refused(f"{path} is not text that we can read ({error}). Save it as UTF-8.") from error
    return builder.open[0].children[0]


class _Builder(ContentHandler):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self.open, self._count = [Node("", {}, path, 0)], 0

    def setDocumentLocator(self, locator: Any) -> None:
        self._place = locator

    @property
    def line(self) -> int:
        return self._place.getLineNumber()

    def startElement(self, name: str, attrs: Any) -> None:
        node = Node(name, dict(attrs.items()), self.open[0].file, self.line)
        self.open[-1].children.append(node)
        self.open.append(node)
        self._count += 1
        if len(self.open) > MAX_DEPTH + 1:
            raise Element(node).refusal(f"nests deeper than the limit of {MAX_DEPTH} levels.")
        if self._count > MAX_ELEMENTS:
            raise Element(node).refusal(f"is over the limit of {MAX_ELEMENTS:,} elements in a file.")

    def endElement(self, name: str) -> None:
        self.open.pop()
