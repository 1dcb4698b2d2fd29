"""Measure the backend's car and reflections as a vehicle file. With CARLA, compare the two backends."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import yaml

from ..backends.carla_client import is_map_file
from ..car.vehicle import Reflection, Vehicle, load_vehicle
from ..config import Params
from ..driving.controllers import Controller
from ..driving.scenarios import load_scenarios
from ..evaluation.runs import evaluate
from ..report.console import console_table
from ..report.differences import Comparison, difference_rows, verdict, write_differences_page
from ..report.rendering import provenance
from ..report.table import Row
from ..scenario.case import make_case
from ..support.declared import build, specs
from ..support.errors import InputError, SimulatorError
from ..support.files import prepare_folder, write_text
from ..training import calibration
from .calibrate_controller import calibrate_controller
from .job import Job, Outcome
from .variants import variants_of

_HOW_TO_READ = (
    "Above zero, the embedded simulator is kinder than your CARLA. 'Calibrated' is the embedded simulator "
    "with the measured car and reflections. To share the measurement, send this page: it holds everything."
)
_AS_WRITTEN = dict.fromkeys(("initial_speed", "lead_distance", "v_set")) | {"traffic": 0, "sensors": ""}


def calibrate(job: Job) -> Outcome:
    if "lead_trace" in job.options.given:
        return calibrate_controller(job)
    params = job.params.updated(fast=True, **_AS_WRITTEN)
    known, path = load_vehicle(params.vehicle), Path(params.out) / f"vehicle_{params.backend_name}.yaml"
    controllers = [each.controller for each in variants_of(job, "classic,nn")] if params.uses_carla else []
    prepare_folder(path.parent)

    fitted, figures, summary = _fit_pedals(job, params.updated(duration=None), known)
    reflections, seen = _measure_reflections(job, params.updated(duration=None))
    vehicle = {**_formula(fitted), "reflections": [*map(asdict, reflections)]}
    text = "".join(f"# {line}\n" for line in summary) + yaml.safe_dump(vehicle, sort_keys=False)
    write_text(job.writing(path), text)

    pedals: list[Row] = [  # as text, because a table would round the air drag to zero
        {"term": key, known.name: f"{getattr(known, key):g}", "measured": f"{vehicle[key]:g}"}
        for key in [*specs(Vehicle)][1:]
    ]
    document = {"backend": params.backend_name, "path": str(path), "vehicle": vehicle, **figures}
    parts = [console_table(pedals), "\n".join(summary), console_table(seen)]
    if params.uses_carla:
        page, comparisons = Path(params.out) / "calibration.html", _compare(job, params, controllers, path)
        differences = difference_rows(comparisons)
        tables: dict[str, Sequence[Row]] = {
            "The standard scenarios": differences,
            f"What the radar sees at {calibration.TARGET_CLEARANCE:g} m": seen,
            "The car's formula": pedals,
            "Measured with": _set_up(params, controllers, comparisons),
        }
        notes = [*verdict(comparisons), _HOW_TO_READ, f"The pedals: {'; '.join(summary)}."]
        write_differences_page(job.writing(page), comparisons, tables, notes, job.warnings)
        document |= {"page": str(page), "differences": differences}
        parts += [
            console_table(differences),
            "\n".join([*verdict(comparisons), f"The comparison is in {page}"]),
        ]
    return Outcome(document, "\n\n".join([*parts, f"To drive the measured car, give --vehicle {path}"]))


def _formula(vehicle: Vehicle) -> dict[str, Any]:
    return {key: getattr(vehicle, key) for key in specs(Vehicle)}


def _fit_pedals(job: Job, params: Params, known: Vehicle) -> tuple[Vehicle, dict[str, float], list[str]]:
    job.say(f"Testing the pedals in {len(calibration.TEST_SPEEDS)} runs (backend: {params.backend_name})")
    measured = calibration.measure(params)
    fitted = replace(calibration.fit_measurements(measured, known), name=f"calibrated-{params.backend_name}")
    try:
        build(Vehicle, _formula(fitted))
    except InputError as error:
        raise SimulatorError(f"the measured car does not fit the formula ({error})") from error
    pedals, speeds = measured.pedal[measured.usable], measured.speed[measured.usable]
    built_in = known.acceleration(pedals, speeds)
    figures = {
        "fit_rmse": measured.error_of(fitted),
        "built_in_rmse": measured.error_of(known),
        "distance_from_built_in": calibration.rms_error(fitted, pedals, speeds, built_in),
    }
    summary = [
        f"{len(speeds)} ticks from {speeds.min():.1f} to {speeds.max():.1f} m/s ({params.backend_name})",
        f"the RMS error of the fitted formula is {figures['fit_rmse']:.2f} m/s², "
        f"and that of {known.name!r} is {figures['built_in_rmse']:.2f} m/s²",
        f"the two formulas differ by {figures['distance_from_built_in']:.2f} m/s² (RMS)",
    ]
    return fitted, figures, summary


def _measure_reflections(job: Job, params: Params) -> tuple[list[Reflection], list[Row]]:
    """A type that gives no return is left out of the file. Its row in the table has no figures."""
    job.say(f"Measuring how {len(calibration.TARGET_TYPES)} types of road user reflect the radar")
    measured = {kind: calibration.measure_reflection(kind, params) for kind in calibration.TARGET_TYPES}
    rows: list[Row] = [
        {
            "type": kind,
            "reflects behind its box m": found and found.depth,
            "returns in a tick": returns,
            "share of the rays": found and found.share,
        }
        for kind, (found, returns) in measured.items()
    ]
    return [found for found, _ in measured.values() if found], rows


def _compare(job: Job, params: Params, controllers: list[Controller], vehicle: Path) -> list[Comparison]:
    embedded = replace(params, backend="embedded", given=params.given - {"town"})
    sides = params, embedded, embedded.updated(vehicle=str(vehicle))
    comparisons: list[Comparison] = []
    for controller in controllers:
        for scenario in load_scenarios("all"):
            job.say(f"driving {controller.name} in {scenario.name} on both backends")
            # Under another name CARLA builds the scenario's road, so that both backends drive the same one.
            renamed = replace(scenario, name=scenario.name.capitalize())
            cases = [make_case(renamed, side) for side in sides]
            runs = [evaluate([case], controller, keep_traces=True)[0] for case in cases]
            for run in runs:
                run.result["scenario"] = scenario.name
            comparisons.append(runs)
    return comparisons


def _set_up(params: Params, controllers: list[Controller], comparisons: list[Comparison]) -> list[Row]:
    from ..backends.carla_client.inspection import server_version

    road = "the scenarios' own, on both backends"
    if "town" in params.given:
        town = Path(params.town).name
        road = town + (" on both backends" if is_map_file(town) else " in CARLA, else the scenarios' own")
    facts = {
        **provenance({each.name: each for each in controllers}, [runs[0] for runs in comparisons]),
        "backend": f"CARLA {server_version(params)}",
        "road": road,
        "radar and lane": f"{Path(params.radar).name}, {params.lane}",
        "tick and friction": f"{params.dt:g} s, {params.friction:g}",
    }
    return [{"what": key, "value": facts[key]} for key in facts if key not in ("versions", "written")]
