"""How each run's car was set up, so that a table can show where its rows differ."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..config import Params
from ..driving.controllers import Controller
from ..scenario.format import SCENARIO_PARAMS
from ..support.declared import specs

Row = dict[str, Any]

# These can differ between runs even without --vary: scenarios and suites set them, and a law may raise d0.
SETUP_PARAMS = [key for key in SCENARIO_PARAMS if key != "seed"]
_MAX_LISTED = 3  # values in one cell


def setups_of(controller: Controller, each: Sequence[Params]) -> list[dict[str, Any]]:
    """A part that the controller does not use is left out. Equal set-ups are one object, to save memory."""
    selector = controller.perception_setup.selector_name
    if selector == "net" and (net := controller.perception_setup.selector):
        selector += f" {net.fingerprint[:6]}"
    found: dict[tuple[Any, ...], dict[str, Any]] = {}

    def setup(params: Params) -> dict[str, Any]:
        values = {key: getattr(params, key) for key in SETUP_PARAMS}
        values["vehicle"] = Path(params.vehicle).name
        if controller.uses_radar:
            values["selector"] = selector
        else:
            del values["radar"], values["lane"]
        return found.setdefault(tuple(values.values()), values)

    return [setup(controller.adjusted(params)) for params in each]


def differences(groups: Sequence[Sequence[Mapping[str, Any]]]) -> list[Row]:
    """For each row's results, a cell for every part of the set-up in which the rows differ.

    Varied values are left out, since they have columns of their own.
    """
    rows = [_cells(results) for results in groups]
    keys = [key for key in (*SETUP_PARAMS, "selector") if len({row[key] for row in rows if key in row}) > 1]
    return [{key: row.get(key) for key in keys} for row in rows]


def with_unit(key: str, value: object) -> str:
    """The value of a parameter, as text for the user."""
    return "none" if value is None else f"{value} {specs(Params)[key].unit}".strip()


def _cells(results: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    values: dict[str, set[str]] = {}
    # Many results share one set-up object, so each object is read only once.
    for setup in {id(result["setup"]): result["setup"] for result in results}.values():
        for key, value in setup.items():
            values.setdefault(key, set()).add(with_unit(key, value).replace("²", "2"))
    varied = {name for result in results[:1] for name in result.get("varied", ())}
    return {
        key: " / ".join(sorted(texts)) if len(texts) <= _MAX_LISTED else "several"
        for key, texts in values.items()
        if key not in varied
    }
