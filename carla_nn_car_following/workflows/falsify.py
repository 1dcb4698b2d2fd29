"""Search for avoidable collisions and near misses, and save the worst as scenario files."""

import logging
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..config import Params, flag
from ..driving.controllers import Controller
from ..evaluation.causes import DISTANCES
from ..evaluation.columns import heading_of
from ..evaluation.falsify.search import COUNTS, NEAR_MISS_TTC, STAGES, RunScore, search
from ..evaluation.runs import write_results
from ..report.console import console_table
from ..scenario.case import Case
from ..scenario.format import write_scenario
from ..support.errors import InputError
from ..support.files import file_name, prepare_folder
from .job import Job, Outcome
from .reproduce import command, given
from .variants import variants_of, without

_SEARCHED = ("scenario", "lead_trace", "duration", "initial_speed", "lead_distance", "traffic", "realtime")
_HEADINGS = {
    "avoidable_collisions": "avoidable",
    "unavoidable_collisions": "unavoidable",
    "first_hit_at": "seen by radar at m",
    "tracked_at": "tracked at m",
    "selected_at": "selected at m",
    "stopping_distance": "last chance to stop at m",
}

log = logging.getLogger(__name__)


def falsify(job: Job) -> Outcome:
    if job.params.uses_carla:
        raise InputError(
            "falsify runs on the embedded simulator. Leave out --host; replay its files in CARLA."
        )
    if ignored := [key for key in _SEARCHED if key in job.params.changed()]:
        if refused := [key for key in ignored if key in job.options.given_or_varied and key != "realtime"]:
            raise InputError(f"falsify makes its own scenarios. Leave out {flag(min(refused))}.")
        log.warning("falsify makes its own scenarios, and ignores %s.", ", ".join(ignored))
    searches, lines = [], []
    for variant in variants_of(job, "nn"):
        found, text = _falsify(job, variant.controller, without(variant.params, ignored))
        searches.append(found)
        lines += text
    passed = not any(each["avoidable_collisions"] or each["reference_survives"] for each in searches)
    return Outcome({"searches": searches}, "\n".join(lines), passed)


def _falsify(job: Job, controller: Controller, params: Params) -> tuple[dict[str, Any], list[str]]:
    controller.warn_of_differences(params)
    folder = Path(params.out) / "falsify" / file_name(controller.name)
    prepare_folder(folder)
    results = search(controller, params, job.options.runs, job.executor)
    worst = sorted((found for each in results.values() for found in each.worst), key=lambda x: x[0].rank)

    families: list[dict[str, Any]] = [
        {"family": name, **each.counts, **each.causes} for name, each in results.items()
    ]
    totals = {key: sum(each[key] for each in families) for key in (*COUNTS, *STAGES)}
    lines = [f"\n{controller.name}, backend: embedded\n", *_counts_text(families, totals)]
    findings = [_save(job, folder, *found) for found in worst]
    if findings:
        flags = {"mode": "run", **given(params), "scenario": findings[0]["file"], "v_set": None}
        lines += [
            f"\nThe worst runs are saved in {folder}:\n",
            console_table([_headed(each | {"file": Path(each["file"]).name}) for each in findings]),
            "\nTo replay the first, run:",
            f"  {command(controller, flags | {'seed': worst[0][1].params.seed})}",
            f"To train on them, add this to --mode train:\n  --hard-cases {shlex.quote(str(folder))}",
        ]
        write_results(job.writing(folder / "findings.csv"), findings)
    else:
        lines.append(
            "\nNo avoidable collision or near miss was found. That does not prove that there is none."
        )
        job.backups.before_writing(folder / "findings.csv")
        (folder / "findings.csv").unlink(missing_ok=True)  # an old one would look like this search's result
    labels = {"controller": controller.name, "backend": "embedded", "seed": params.seed}
    return labels | totals | {"families": families, "findings": findings}, lines


def _counts_text(families: list[dict[str, Any]], totals: dict[str, int]) -> list[str]:
    rows = [*families, {"family": "all", **totals}]
    collided = totals["avoidable_collisions"] + totals["unavoidable_collisions"]
    hidden = (*STAGES, *(() if collided else ["reference_survives"]))
    lines = [
        console_table([_headed({key: row[key] for key in row if key not in hidden}) for row in rows]),
        "\nA collision is avoidable if full braking 0.5 s after the danger began would have prevented it.",
        f"In a near miss, the time to collision (TTC) falls under {NEAR_MISS_TTC:g} s.",
        "Found in {runs:,} runs: avoidable collisions {avoidable_collisions}, "
        "near misses {near_misses}.".format(**totals),
    ]
    if causes := [f"{stage} {totals[stage]}" for stage in STAGES if totals[stage]]:
        lines.append(f"The collisions that the reference driver avoids, by cause: {', '.join(causes)}.")
    return lines


def _headed(row: dict[str, Any]) -> dict[str, Any]:
    return {_HEADINGS.get(key) or heading_of(key): value for key, value in row.items()}


def _save(job: Job, folder: Path, score: RunScore, case: Case) -> dict[str, Any]:
    path = folder / f"{case.scenario.name}.yaml"
    expect = {"min_ttc_bumper": (NEAR_MISS_TTC, None)} if score.outcome == "near miss" else {}
    job.backups.before_writing(path)
    write_scenario(path, replace(case.scenario, expect=expect))
    figures = {"impact_speed": score.impact_speed, "min_ttc_bumper": score.min_ttc_bumper}
    verdicts = {"outcome": score.outcome, "reference_survives": score.reference_survives}
    return {
        "file": str(path),
        **verdicts,
        **figures,
        **dict.fromkeys(("cause", *DISTANCES)),
        **score.explanation,
    }
