"""Draws cases from a parameter distribution. They are numbered, so any one can be made without the others."""

import logging
import math
import random
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import NormalDist

from ..scenario.format import files_in
from ..scenario.model import Scenario
from ..support.errors import InputError
from .document import Element, ElementError, as_text
from .expressions import Value, parameter
from .importer import convert_scenario, import_scenario, read_file
from .parameters import CatalogCache, ConstraintViolation, as_type, with_parameters

Assignments = dict[str, str]  # a value for each parameter
NumberedCases = tuple[int, Callable[[int], Assignments]]  # how many there are, and the case with an index

MAX_DRAWN_CASES = 100_000  # in one call
MAX_OUTSIDE_A_SUITE = 1000  # cases of one file with --scenario
MAX_TOTAL = 10**15  # cases in a distribution
MAX_MISSES = 10_000  # cases in a row that the constraints rule out

log = logging.getLogger(__name__)


@dataclass
class CaseSample:
    """Some or all cases of one file. Each comes with the values that the distribution gave it."""

    name: str
    total: int
    excluded: int = 0  # were drawn, but do not meet the constraints
    cases: list[tuple[Scenario, Assignments]] = field(default_factory=list)
    refused: list[tuple[str, Assignments, str]] = field(default_factory=list)  # name, values, reason
    notes: tuple[str, ...] = ()

    def add(self, name: str, values: Assignments, root: Element | ElementError, cache: CatalogCache) -> None:
        try:
            if isinstance(root, ElementError):
                raise root
            imported = convert_scenario(root, name, cache)
        except InputError as error:
            self.refused.append((name, values, str(error)))
            return
        description = ", ".join(f"{key}={value}" for key, value in values.items())
        self.cases.append((replace(imported.scenario, name=name, description=description), values))
        self.notes = tuple(dict.fromkeys([*self.notes, *imported.notes]))

    def describe(self) -> str:
        return (
            f"{self.name}: {len(self.cases):,} of {self.total:,} cases are played; "
            f"{self.excluded:,} were drawn but break its constraints, "
            f"and {len(self.refused):,} cannot be played."
        )


def is_distribution(path: Path) -> bool:
    return path.suffix.lower() == ".xosc" and bool(read_file(path).all("ParameterValueDistribution"))


def distribution_files(path: Path) -> list[Path]:
    """The file, or those in a folder, that hold a distribution."""
    folder = path.is_dir() and not files_in(path, ".yaml", ".yml")
    return [file for file in (files_in(path, ".xosc") if folder else [path]) if is_distribution(file)]


def unused_files(folder: Path, distributions: list[Path]) -> list[Path]:
    """The plain scenarios in a folder that none of its distributions varies."""
    varied = {_template(file).file.path.resolve() for file in distributions}
    others = [file for file in files_in(folder, ".xosc") if file not in distributions]
    return [file for file in others if file.resolve() not in varied and not read_file(file).all("Catalog")]


def declared_names(path: Path) -> set[str]:
    return set(_parameter_types(_template(path)))


def _template(path: Path) -> Element:
    """The scenario that a file holds, or that its distribution varies."""
    root = read_file(path)
    if (named := root.find("ParameterValueDistribution")) is None:
        return root
    with named.one("ScenarioFile").error_context("filepath"):
        return read_file(named.one("ScenarioFile").path("filepath"))


def _parameter_types(template: Element) -> dict[str, str]:
    declarations = template.all("ParameterDeclarations/ParameterDeclaration")
    return {each.parameter_name("name"): each.raw("parameterType") for each in declarations}


def read_files(
    files: list[Path],
    values: Mapping[str, Value],
    say: Callable[[str], None],
    sample: int | None,
    seed: int,
    left_out: dict[str, str] | None = None,
) -> list[Scenario]:
    """The scenarios of .xosc files of any kind. Each note is said once.

    The cases of a distribution that cannot be played go into `left_out`. Without it, each gets a warning.
    """
    scenarios, notes = [], []
    for file in [each for each in files if not read_file(each).all("Catalog")] or files:
        if is_distribution(file):
            drawn = draw(file, sample, seed, values, MAX_OUTSIDE_A_SUITE)
            scenarios += [scenario for scenario, _ in drawn.cases]
            notes += [drawn.describe(), *drawn.notes]
            for name, _, why in drawn.refused:
                if left_out is None:
                    log.warning("%s cannot be played: %s", name, why)
                else:
                    left_out[name] = why
        else:
            imported = import_scenario(file, values)
            scenarios.append(imported.scenario)
            notes += imported.notes
    for note in dict.fromkeys(notes):
        say(note)
    return scenarios


def draw(
    path: Path,
    sample: int | None = None,
    seed: int = 0,
    values: Mapping[str, Value] | None = None,
    limit: int = MAX_DRAWN_CASES,
) -> CaseSample:
    """Draws `sample` cases that meet the constraints, or all. The parameters in `values` are fixed."""
    element, fixed = read_file(path).one("ParameterValueDistribution"), dict(values or {})
    template = _template(path)
    types = _parameter_types(template)
    with template.error_context():
        for name, value in fixed.items():
            as_type(value, str(parameter(name, types)))
    total, values_of = _cases(element, types, fixed)
    if min(sample or total, total) > limit:
        raise InputError(f"{path} has {total:,} cases, over the limit of {limit:,} here. Give --sample N.")

    drawn, misses = CaseSample(path.stem, total), 0
    found: dict[int, tuple[Assignments, Element | ElementError]] = {}
    for index in range(total) if sample is None or sample >= total else _shuffled(total, seed):
        own = values_of(index) | {name: as_text(value) for name, value in fixed.items()}
        try:
            found[index] = own, with_parameters(template, own)
            misses = 0
        except ConstraintViolation as error:
            drawn.excluded, misses, why = drawn.excluded + 1, misses + 1, error
        except ElementError as error:
            found[index] = own, error
        hopeless = misses > MAX_MISSES or drawn.excluded > 5 * MAX_DRAWN_CASES
        if len(found) == sample or (total > MAX_DRAWN_CASES and hopeless):
            break
    if not found:
        raise InputError(f"none of {drawn.excluded:,} cases tried meets the constraints. In the last, {why}")
    cache: CatalogCache = {}
    for index, (own, root) in sorted(found.items()):
        drawn.add(f"{path.stem}-{index + 1:0{len(str(total))}}", own, root, cache)
    if not drawn.cases:
        raise InputError(f"none of {len(found):,} cases can be played. {drawn.refused[0][2]}")
    return drawn


def _shuffled(total: int, seed: int) -> Iterator[int]:
    """Fisher and Yates's shuffle, which stores only the places that it has touched."""
    rng, moved = random.Random(seed), dict[int, int]()
    for done in range(total):
        chosen = rng.randrange(done, total)
        yield moved.get(chosen, chosen)
        moved[chosen] = moved.pop(done, done)


def _cases(element: Element, types: dict[str, str], fixed: Mapping[str, Value]) -> NumberedCases:
    for each in element.walk():
        for attribute in {"parameterName", "parameterRef"} & set(each.node.attrib):
            with each.error_context(attribute):
                parameter(each.parameter_name(attribute), types)
    element.children("ScenarioFile", "Deterministic", "Stochastic")
    if stochastic := element.find("Stochastic"):
        return _stochastic(stochastic, types)
    singly, jointly = "DeterministicSingleParameterDistribution", "DeterministicMultiParameterDistribution"
    axes = [
        _single_parameter(each) if each.tag == singly else _value_sets(each, fixed)
        for each in element.one("Deterministic").children(singly, jointly)
        if each.parameter_name("parameterName", "") not in fixed
    ]
    if (total := math.prod(length for length, _ in axes)) > MAX_TOTAL:
        raise element.error(f"is over the limit of {MAX_TOTAL:.0e} cases.")

    def values_of(index: int) -> Assignments:
        values: Assignments = {}
        for length, value in reversed(axes):
            index, place = divmod(index, length)
            values = value(place) | values
        return values

    return total, values_of


def _single_parameter(element: Element) -> NumberedCases:
    name, kind = element.parameter_name("parameterName"), element.one()
    if kind.tag == "DistributionSet":
        listed = [each.text("value") for each in kind.children("Element") or [kind.one()]]
        return len(listed), lambda place: {name: listed[place]}
    if kind.tag != "DistributionRange":
        raise kind.unplayable()
    (low, high), step = _limits(kind.one("Range")), kind.number("stepWidth")
    if step <= 0 or (high - low) / step > MAX_TOTAL:
        raise kind.error(f"needs a stepWidth above 0 that gives at most {MAX_TOTAL:.0e} values.")
    count = int((high - low) / step + 1e-9) + 1
    return count, lambda place: {name: as_text(round(low + place * step, 12) + 0.0)}


def _value_sets(element: Element, fixed: Mapping[str, Value]) -> NumberedCases:
    distribution = element.one("ValueSetDistribution")
    sets = []
    for value_set in distribution.children("ParameterValueSet") or [distribution.one()]:
        assignments = value_set.children("ParameterAssignment")
        sets.append({each.parameter_name("parameterRef"): each.text("value") for each in assignments})
    if fixed.keys() & {name for each in sets for name in each}:  # without these, some sets may be equal
        free = ({name: value for name, value in each.items() if name not in fixed} for each in sets)
        sets = list({str(each): each for each in free}.values())
    return len(sets), sets.__getitem__


def _limits(element: Element) -> tuple[float, float]:
    low, high = element.number("lowerLimit"), element.number("upperLimit")
    if low > high:
        raise element.error("has its lowerLimit above its upperLimit.")
    return low, high


def _stochastic(element: Element, types: dict[str, str]) -> NumberedCases:
    total, seed = element.integer("numberOfTestRuns"), element.text("randomSeed", "0")
    if total < 1:
        raise element.error("needs a numberOfTestRuns of 1 or more.")
    distributions = element.children("StochasticDistribution")
    parts = {each.parameter_name("parameterName"): each.one() for each in distributions}

    def values_of(index: int) -> Assignments:
        rng = random.Random(f"{seed}/{index}")
        values = {}
        for name, part in parts.items():
            value = _random_value(part, rng)
            if isinstance(value, float) and types[name] != "double":
                value = round(value)
            values[name] = as_text(value)
        return values

    return total, values_of


def _random_value(element: Element, rng: random.Random) -> float | str:
    if element.tag in ("ProbabilityDistributionSet", "Histogram"):
        weights = [each.number("weight") for each in element.children()]
        if min(weights, default=0) < 0 or not sum(weights):
            raise element.error("needs weights of 0 or more, and one above 0.")
        (chosen,) = rng.choices(element.children(), weights)
        return rng.uniform(*_limits(chosen.one("Range"))) if chosen.tag == "Bin" else chosen.text("value")
    if element.tag == "UniformDistribution":
        return rng.uniform(*_limits(element.one("Range")))
    if element.tag != "NormalDistribution":
        raise element.unplayable()
    if element.number("variance") <= 0:
        raise element.error("needs a variance above 0.")
    normal = NormalDist(element.number("expectedValue"), math.sqrt(element.number("variance")))
    low, high = _limits(element.one("Range")) if element.find("Range") else (-math.inf, math.inf)
    share = rng.uniform(normal.cdf(low), normal.cdf(high))
    return min(max(normal.inv_cdf(min(max(share, 1e-15), 1 - 1e-15)), low), high)
