"""A scenario with other values, each named by its path in the file, such as `vehicles.0.speed`."""

from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass, replace
from typing import Any

from ..config import Params
from ..support.declared import specs
from ..support.errors import InputError, error_prefix, unknown
from .format import SCENARIO_PARAMS, check_scenario
from .model import Scenario


def is_path(name: str) -> bool:
    """Whether a name is a path in a scenario. If not, it may be a parameter of an OpenSCENARIO file."""
    return not name.startswith("$") and ("." in name or name in (each.name for each in fields(Scenario)))


def with_values(scenario: Scenario, values: Mapping[str, object]) -> Scenario:
    for path, value in values.items():
        with error_prefix(f"{path} in '{scenario.name}'"):
            scenario = _replaced(scenario, path.lower().replace("-", "_").split("."), value)
    if values:
        check_scenario(scenario)
    return scenario


def _replaced(part: Any, steps: Sequence[str], value: object) -> Any:
    if not steps:
        raise InputError("the path must end at a single value, as vehicles.0.speed does.")
    step, *rest = steps
    if isinstance(part, tuple):
        if step not in map(str, range(len(part))) or not is_dataclass(part[0]):
            raise InputError(f"there is no entry {step[:20]!r} among {len(part)}. The first is 0.")
        index = int(step)
        return (*part[:index], _replaced(part[index], rest, value), *part[index + 1 :])
    declared = specs(part.__class__)
    if step in declared and not rest:
        return replace(part, **{step: declared[step].parse(value)})
    if step == "params" and len(rest) == 1 and rest[0] in SCENARIO_PARAMS:
        return replace(part, params={**part.params, rest[0]: specs(Params)[rest[0]].parse(value)})
    if step in declared:
        raise InputError(f"{step} is a single value, with nothing inside it.")
    values = {name: each for name, each in vars(part).items() if name != "profile"}
    nested = {name: each for name, each in values.items() if isinstance(each, tuple) or is_dataclass(each)}
    if step not in nested:
        raise unknown("key", step, [*declared, *nested])
    return replace(part, **{step: _replaced(nested[step], rest, value)})
