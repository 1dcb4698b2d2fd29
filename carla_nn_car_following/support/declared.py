"""Dataclass fields that carry their unit, range and help, and check what users put in them."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from .errors import InputError, unknown

T = TypeVar("T")

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Spec:
    """All that is declared about one field."""

    name: str
    kind: str  # "float", "int", "bool" or "str"
    optional: bool  # "auto" is accepted, and stored as None
    default: Any
    help: str
    unit: str = ""
    within: tuple[float, float] = (-math.inf, math.inf)
    choices: tuple[str, ...] = ()
    or_file: str = ""  # a pattern for the ending of a file that may stand in place of a choice
    group: str = ""

    def parse(self, value: object) -> Any:
        """The checked value, from text or from what YAML made of it."""
        if isinstance(value, int) and value.bit_length() > 1024:  # too large for a float, and maybe for str()
            raise InputError(f"{self.name} is too large: it has over 300 digits.")
        text = str(value).strip()
        if self.optional and (value is None or text.lower() == "auto"):
            return None
        if value is None or isinstance(value, (list, dict)):
            raise InputError(
                f"{self.name} needs a single value, not {'an empty one' if value is None else 'a list'}."
            )
        if self.kind == "bool":
            if text.lower() not in _BOOLEANS:
                raise InputError(f"{self.name} must be true or false, not {text[:40]!r}.")
            return _BOOLEANS[text.lower()]
        if self.kind != "str":
            return self._number(text)
        if "\0" in text:
            raise InputError(f"{self.name} holds a NUL character.")
        if not self.choices or (self.or_file and re.search(f"{self.or_file}$", text, re.IGNORECASE)):
            # The shell does not expand ~ in a file, or after '--flag='.
            return str(Path.home() / text[2:]) if text.startswith("~/") and self.group else text
        for choice in self.choices:
            if choice.lower() == text.lower():
                return choice
        raise unknown(self.name, text, self.choices)

    def _number(self, text: str) -> float:
        try:
            number = float(text)
        except ValueError:
            hint = " Write decimals with a point." if "," in text else ""
            raise InputError(f"{self.name} must be a number, not {text[:40]!r}.{hint}") from None
        low, high = self.within
        if not (math.isfinite(number) and low <= number <= high):
            wanted = f"from {self.range_text}" if math.isfinite(high) else "finite"
            shown = text if len(text) <= 40 else f"{text[:40]}..."
            raise InputError(f"{self.name} must be {wanted}, not {shown}.")
        if self.kind == "int" and not number.is_integer():
            raise InputError(f"{self.name} must be a whole number, not {text}.")
        return int(number) if self.kind == "int" else number

    @property
    def range_text(self) -> str:
        return f"{self.within[0]:.12g} to {self.within[1]:.12g} {self.unit}".strip()


def typed(text: str) -> object:
    """For a value that nothing declares: a number where the text is one."""
    for kind in (int, float):
        with suppress(ValueError):
            if abs(number := kind(text)) < 1e15:
                return number
    return text


def declare(
    default: Any, help: str, unit: str = "", within: tuple[float, float] | None = None, **more: Any
) -> Any:
    """A dataclass field that users may set. `dataclasses.MISSING` as the default makes it required."""
    limits = {"within": within} if within else {}
    return field(default=default, metadata={"help": help, "unit": unit, **limits, **more})


@cache
def specs(cls: Any) -> dict[str, Spec]:
    """The declared fields of a dataclass, by name."""
    found = {}
    for item in fields(cls):
        if item.metadata:
            kind, _, optional = getattr(item.type, "__name__", str(item.type)).partition(" | ")
            found[item.name] = Spec(item.name, kind, bool(optional), item.default, **item.metadata)
    return found


def keyed(mapping: object, known: list[str]) -> dict[str, Any]:
    """A user's mapping with its keys as we spell them. Unknown keys are errors.

    A known key that ends in a dot, such as "controller.", stands for every key that starts with it.
    """
    if not isinstance(mapping, Mapping):
        found = "nothing" if mapping is None else repr(str(mapping)[:40])
        raise InputError(f"expected 'key: value' pairs such as '{known[0]}: ...', but found {found}.")
    result = {}
    for written, value in mapping.items():
        key = str(written).strip().lower().replace("-", "_")
        prefix, dot, rest = str(written).strip().partition(".")
        if dot and f"{prefix.lower()}." in known:
            key = f"{prefix.lower()}.{rest}"
        elif key not in known:
            raise unknown("key", written, [each for each in known if not each.endswith(".")])
        if key in result:
            raise InputError(f"the key '{key}' is given twice.")
        result[key] = value
    return result


def parse_values(cls: Any, mapping: object) -> dict[str, Any]:
    declared = specs(cls)
    return {key: declared[key].parse(value) for key, value in keyed(mapping, list(declared)).items()}


def build(cls: type[T], mapping: object, **nested: Any) -> T:
    """An instance from a user's mapping. Each `nested` function parses the value of the key of its name."""
    declared = specs(cls)  # type: ignore[arg-type]
    given = keyed(mapping, [*declared, *nested])
    for spec in declared.values():
        if spec.default is MISSING and spec.name not in given:
            raise InputError(f"'{spec.name}' is missing ({spec.help}).")
    parsers = {name: spec.parse for name, spec in declared.items()} | nested
    return cls(**{key: parsers[key](value) for key, value in given.items()})
