"""--mode falsify: search for avoidable collisions and near misses, and save the worst as scenario files."""

from __future__ import annotations

import logging
import shlex
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ..config import Params
from ..controllers import Controller
from ..errors import InputError
from ..evaluation.falsify import NEAR_MISS_TTC, Blame, Tally, Trial, blame, search
from ..evaluation.runs import Run, write_results
from ..files import prepare_folder
from ..report.table import format_table
from ..scenario.case import Case
from ..scenario.format import write_scenario
from . import job, output
from .options import Options
from .replaying import replay_command
from .selection import select_controllers

_SEARCHED = ("scenario", "lead_trace", "duration", "initial_speed", "lead_distance", "traffic", "realtime")
_COUNTED = {
    "avoidable_collisions": "avoidable collision",
    "near_misses": "near miss",
    "unavoidable_collisions": "unavoidable collision",
}

log = logging.getLogger(__name__)


def run(params: Params, options: Options) -> int:
    if params.uses_carla:
        raise InputError(
            "falsify runs on the embedded simulator. Leave out --host; replay its files in CARLA."
        )
    if ignored := [key for key in _SEARCHED if key in params.changed()]:
        log.warning("falsify makes its own scenarios, and ignores %s.", ", ".join(ignored))
        defaults = {key: getattr(Params, key) for key in ignored}
        params = replace(params, **defaults, given=params.given - defaults.keys())
    searches = output.document["searches"] = []
    for controller in select_controllers(params, "nn"):
        searches.append(_falsify(controller, params, options))
    return 1 if options.strict and any(each["avoidable_collisions"] for each in searches) else 0


def _falsify(controller: Controller, params: Params, options: Options) -> dict[str, Any]:
    controller.warn_of_differences(params)
    folder = Path(params.out) / "falsify" / output.file_name(controller.name)
    prepare_folder(folder)
    executor = job.executor(params, options)
    tallies = search(controller, params, options.runs, executor)
    worst = sorted((found for tally in tallies.values() for found in tally.worst), key=lambda x: x[0].cost)
    causes = blame(worst, controller, executor)

    families = [{"family": name, **_counts(tally)} for name, tally in tallies.items()]
    totals = _counts(*tallies.values())
    print(f"\n{controller.name}, backend: embedded\n{format_table([*families, {'family': 'all', **totals}])}")
    findings = [_save(folder, *found, cause) for found, cause in zip(worst, causes, strict=True)]
    if findings:
        print(f"\nThe worst, saved in {folder}:")
        print(format_table([finding | {"file": Path(finding["file"]).name} for finding in findings]))
        replayed = replace(params, scenario=findings[0]["file"], v_set=None)
        print(f"Replay the first: {replay_command(controller, Run(worst[0][1], {}), replayed)}")
        print(f"To learn from them, give train --hard-cases {shlex.quote(str(folder))}")
        write_results(output.announce(folder / "findings.csv"), findings)
    else:
        print("No avoidable collision or near miss was found. That does not prove that there is none.")
        (folder / "findings.csv").unlink(missing_ok=True)  # it would pass for this search's
    labels = {"controller": controller.name, "backend": "embedded", "seed": params.seed}
    return labels | totals | {"families": families, "findings": findings}


def _counts(*tallies: Tally) -> dict[str, Any]:
    counts = {key: sum(tally.outcomes[outcome] for tally in tallies) for key, outcome in _COUNTED.items()}
    return {"runs": sum(tally.outcomes.total() for tally in tallies), **counts}


def _save(folder: Path, trial: Trial, case: Case, cause: Blame) -> dict[str, Any]:
    path = folder / f"{case.scenario.name}.yaml"
    expect = {"min_ttc_bumper": (NEAR_MISS_TTC, None)} if trial.outcome == "near miss" else {}
    write_scenario(path, replace(case.scenario, expect=expect))
    figures = {"impact_speed": trial.impact_speed, "min_ttc_bumper": trial.min_ttc_bumper}
    return {"file": str(path), "outcome": trial.outcome, **figures, **asdict(cause)}
