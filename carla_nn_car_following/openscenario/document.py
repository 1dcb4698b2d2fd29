"""Reads an XML file into elements that know their file and line, and that resolve their parameters."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from ..support.errors import InputError
from ..support.files import read_limited
from ..support.xml_io import Node, XmlError, parse_events
from .expressions import Value, evaluate_expression, parameter

MAX_XML_BYTES = 8 * 1024**2
MAX_XML_DEPTH = 40
MAX_ELEMENTS = 100_000


class ElementError(InputError):
    """Its message names a file, a line and an element."""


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


def as_boolean(value: Value) -> bool:
    text = as_text(value).strip().lower()
    if text not in ("true", "false", "1", "0"):
        raise InputError(f"{text[:40]!r} is neither true nor false.")
    return text in ("true", "1")


@dataclass(frozen=True, eq=False)
class XmlFile:
    path: Path
    data: bytes


@dataclass(eq=False, slots=True)
class Element:
    """An XML element. `scope` has the values of the parameters that it can use."""

    node: Node
    file: XmlFile
    scope: Mapping[str, Value] = field(default_factory=dict)

    @property
    def tag(self) -> str:
        return self.node.tag

    @property
    def line(self) -> int:
        """Where its tag starts. lxml gives the line where the tag ends, which may be a later one."""
        end, opening = self.node.sourceline, f"<{self.tag}".encode()
        lines = self.file.data.split(b"\n", end)[max(end - 100, 0) : end]
        return end - next((back for back, line in enumerate(reversed(lines)) if opening in line), 0)

    def __contains__(self, attribute: str) -> bool:
        return attribute in self.node.attrib

    def message(self, text: str) -> str:
        return f"{self.file.path}, line {self.line}: <{self.tag[:60]}> {text[:500]}"

    def error(self, why: str) -> ElementError:
        return ElementError(self.message(why))

    def unplayable(self, why: str = "") -> ElementError:
        return self.error(f"cannot be played: {why}." if why else "cannot be played.")

    @contextmanager
    def error_context(self, attribute: str = "") -> Iterator[None]:
        """Adds this element's file and line to an error in the block."""
        try:
            yield
        except ElementError:
            raise
        except InputError as error:
            raise self.error(f"{attribute or 'is refused'}: {error}") from error

    def raw(self, attribute: str, default: str | None = None) -> str:
        """The attribute as it is written, with no parameter resolved."""
        text = self.node.get(attribute, default)
        if text is None:
            raise self.error(f"lacks the attribute '{attribute}'.")
        return text

    def parameter_name(self, attribute: str, default: str | None = None) -> str:
        """The name of a parameter, which files write with or without a `$`."""
        return self.raw(attribute, default).removeprefix("$")

    def value(self, attribute: str, default: object = None) -> Value:
        text = self.raw(attribute, None if default is None else as_text(default)).strip()
        if not text.startswith("$"):
            return text
        with self.error_context(attribute):
            if text.startswith("${") and text.endswith("}"):
                return evaluate_expression(text[2:-1], self.scope)
            return parameter(text[1:], self.scope)

    def text(self, attribute: str, default: str | None = None) -> str:
        return as_text(self.value(attribute, default))

    def number(self, attribute: str, default: float | None = None) -> float:
        with self.error_context(attribute):
            number = as_number(self.value(attribute, default))
        return math.copysign(min(abs(number), 1e12), number)  # so that a product of a few cannot overflow

    def integer(self, attribute: str) -> int:
        if not (number := self.number(attribute)).is_integer():
            raise self.error(f"{attribute}: {number:g} is not a whole number.")
        return int(number)

    def boolean(self, attribute: str, default: bool | None = None) -> bool:
        with self.error_context(attribute):
            return as_boolean(self.value(attribute, default))

    def choice(self, attribute: str, *playable: str, default: str | None = None) -> str:
        if (word := self.text(attribute, default)) not in playable:
            raise self.unplayable(f"{attribute} is {word[:40]!r}, and we play {', '.join(playable)}")
        return word

    def path(self, attribute: str) -> Path:
        """Relative to the file that holds this element."""
        return self.file.path.parent / self.text(attribute).replace("\\", "/").replace("\0", "")

    def children(self, *known: str) -> list[Element]:
        """If tags are given, any other child is refused."""
        found = self.all("*")
        for child in found:
            if known and child.tag not in known:
                raise child.unplayable()
        return found

    def all(self, path: str) -> list[Element]:
        """The elements at a path such as 'A/*/C'."""
        nodes = [self.node]
        for tag in path.split("/"):
            nodes = [child for node in nodes for child in node.iterchildren(tag)]
        return [Element(node, self.file, self.scope) for node in nodes]

    def find(self, path: str) -> Element | None:
        found = self.all(path)
        if len(found) > 1:
            raise found[1].error(f"is one too many in <{self.tag}>.")
        return found[0] if found else None

    def one(self, path: str = "*") -> Element:
        if (found := self.find(path)) is None:
            raise self.error("is empty." if path == "*" else f"lacks <{path.removesuffix('/*')}>.")
        return found

    def walk(self) -> list[Element]:
        """This element and all below it."""
        return [Element(node, self.file, self.scope) for node in self.node.iter("*")]


def read_xml(path: Path, root: str) -> Element:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from error
    if not path.is_file():
        raise InputError(f"{path} is not an ordinary file.")
    try:
        element = Element(*_parsed(path, status.st_ino, status.st_mtime_ns, status.st_size))
    except XmlError as error:
        if error.unknown_encoding:
            raise ElementError(f"{path} is not text that we can read ({error}). Save it as UTF-8.") from error
        raise ElementError(f"{path}, line {error.line}: not valid XML: {error}.") from error
    if element.tag != root:
        raise element.error(f"stands where <{root}> should: this is not an {root} file.")
    return element


@lru_cache(maxsize=32)
def _parsed(path: Path, *_version: int) -> tuple[Node, XmlFile]:
    """`_version` changes when the file does, so that the cache never returns old content."""
    data, depth, count = read_limited(path, MAX_XML_BYTES, "an XML file"), 0, 0
    file = XmlFile(path, data)
    for event, node in parse_events(data):
        if event == "end":
            depth -= 1
            if "}" in node.tag and not node.prefix:  # a default namespace, which we ignore
                node.tag = node.tag.rpartition("}")[2]
            continue
        depth, count = depth + 1, count + 1
        if count == 1 and node.getroottree().docinfo.doctype:
            line = data.count(b"\n", 0, max(data.find(b"<!DOCTYPE"), 0)) + 1
            raise ElementError(f"{path}, line {line}: <!DOCTYPE> and entities are not allowed.")
        if depth > MAX_XML_DEPTH:
            raise Element(node, file).error(f"nests deeper than the limit of {MAX_XML_DEPTH} levels.")
        if count > MAX_ELEMENTS:
            raise Element(node, file).error(f"is over the limit of {MAX_ELEMENTS:,} elements in a file.")
    return node, file  # the root ends last
