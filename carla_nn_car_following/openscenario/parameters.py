"""Declared parameters, their constraints, and the catalog entries that take them."""

import math
import operator
from collections import ChainMap
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

from ..support.errors import InputError, unknown
from .document import Element, ElementError, as_boolean, as_number, as_text, read_xml
from .expressions import Value, parameter

CatalogEntries = dict[str, dict[str, Element]]  # by the names of the catalog and of the entry
CatalogCache = dict[tuple[str, ...], CatalogEntries]  # by folders; the cases of a distribution share one

MAX_CATALOG_FILES = 64
MAX_CATALOG_BYTES = 16 * 1024**2

_COMPARISONS: dict[str, Callable[[Any, Any], bool]] = {
    "equalTo": operator.eq,
    "notEqualTo": operator.ne,
    "lessThan": operator.lt,
    "lessOrEqual": operator.le,
    "greaterThan": operator.gt,
    "greaterOrEqual": operator.ge,
}
_INTEGER_TYPES = ("int", "integer", "unsignedInt", "unsignedShort")


class ConstraintViolation(ElementError):
    """The parameter values break a constraint of the file."""


def as_type(value: Value, kind: str) -> Value:
    if kind == "boolean":
        return as_boolean(value)
    if kind != "double" and kind not in _INTEGER_TYPES:
        return as_text(value)
    number = as_number(value)
    if kind in _INTEGER_TYPES and not number.is_integer():
        raise InputError(f"{number:g} is not a whole number.")
    return number


def with_parameters(element: Element, given: Mapping[str, Value] | None = None) -> Element:
    """The element with its declared parameters in scope. The `given` values replace their defaults."""
    declarations, given = element.all("ParameterDeclarations/ParameterDeclaration"), given or {}
    if not (declarations or given):
        return element
    own: dict[str, Value] = {}
    scope = ChainMap(own, element.scope) if element.scope else own  # type: ignore[arg-type]
    for each in declarations:
        name, each.scope = each.parameter_name("name"), scope
        with each.error_context(name[:60]):
            value = given[name] if name in given else each.value("value")
            own[name] = as_type(value, each.raw("parameterType"))
    for name in given.keys() - own.keys():
        with element.error_context():
            parameter(name, own)  # raises the error for an unknown name
    for each in declarations:
        groups, name = each.all("ConstraintGroup"), each.parameter_name("name")
        if groups and not any(
            all(meets_rule(own[name], rule) for rule in group.children()) for group in groups
        ):
            allowed = " or ".join(
                " and ".join(f"{rule.raw('rule')} {rule.text('value')}" for rule in group.children())
                for group in groups
            )
            broken = f"{name[:60]} is {as_text(own[name])[:40]}, but its constraints ask for {allowed[:200]}."
            raise ConstraintViolation(each.message(broken))
    return Element(element.node, element.file, scope)


def meets_rule(value: Value, test: Element) -> bool:
    """Whether a value meets the `rule` and `value` of an element."""
    rule, other = _COMPARISONS[test.choice("rule", *_COMPARISONS)], test.value("value")
    if isinstance(value, bool):
        return rule(value, test.boolean("value"))
    try:
        left, right = as_number(value), as_number(other)
    except InputError:
        return rule(value, as_text(other)) if isinstance(value, str) else rule(value, test.number("value"))
    return rule(0, 0) if math.isclose(left, right, rel_tol=1e-12) else rule(left, right)


class Catalogs:
    """The catalogs in the folders that a scenario lists, by their names."""

    def __init__(self, scenario: Element, cache: CatalogCache) -> None:
        self._folders, self._cache = scenario.all("CatalogLocations/*/Directory"), cache

    def entry(self, element: Element) -> Element:
        """The element itself or, for a CatalogReference, the entry that it names."""
        if element.tag != "CatalogReference":
            return with_parameters(element)
        catalog, name = element.text("catalogName"), element.text("entryName")
        given = {
            each.parameter_name("parameterRef"): each.value("value")
            for each in element.all("ParameterAssignments/ParameterAssignment")
        }
        if catalog not in self._entries:
            folders = ", ".join(dict.fromkeys(str(each.path("path")) for each in self._folders))
            raise element.error(f"names the catalog {catalog[:60]!r}, which is not in: {folders or 'none'}.")
        if name not in self._entries[catalog]:
            raise element.error(f"names an {unknown('entry', name, self._entries[catalog])}")
        return with_parameters(self._entries[catalog][name], given)

    @cached_property
    def _entries(self) -> CatalogEntries:
        if (key := tuple(each.text("path") for each in self._folders)) in self._cache:
            return self._cache[key]
        found: CatalogEntries = {}
        count = size = 0
        for folder, element in {each.path("path"): each for each in self._folders}.items():
            try:
                files = [file for file in folder.glob("*.[xX][oO][sS][cC]") if file.is_file()]
                count, size = count + len(files), size + sum(file.stat().st_size for file in files)
            except OSError as error:
                raise element.error(f"cannot be read: {error.strerror}.") from error
            if count > MAX_CATALOG_FILES or size > MAX_CATALOG_BYTES:
                limit = f"{MAX_CATALOG_FILES} files or {MAX_CATALOG_BYTES >> 20} MB"
                raise element.error(f"brings the catalogs over the limit of {limit}.")
            for file in sorted(files):
                for catalog in read_xml(file, "OpenSCENARIO").all("Catalog"):
                    entries = {entry.raw("name", ""): entry for entry in catalog.children()}
                    found.setdefault(catalog.raw("name", ""), {}).update(entries)
        return self._cache.setdefault(key, found)
