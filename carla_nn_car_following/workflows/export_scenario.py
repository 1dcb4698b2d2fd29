"""Scenarios as OpenSCENARIO and OpenDRIVE files."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from ..openscenario.export import export
from ..scenario.case import Case
from ..scenario.format import SCENARIO_PARAMS
from ..scenario.model import Scenario
from ..support.files import write_text
from .job import Job, Outcome
from .names import file_name, told_apart
from .variants import cases_of, unswept_variants


def export_scenario(job: Job) -> Outcome:
    cases = cases_of(job, unswept_variants(job, "classic")[:1])[0]
    names = [file_name(*name) for name in told_apart([[case.scenario.name] for case in cases])]
    texts: dict[Path, str] = {}
    notes: list[str] = []
    written = []
    for case, name in zip(cases, names, strict=True):
        files = export(_as_driven(case), f"{name}.xodr")
        road, scenario = (Path(job.params.out) / f"{name}{suffix}" for suffix in (".xodr", ".xosc"))
        texts |= {road: files.road, scenario: files.scenario}
        notes += files.notes
        written.append({"scenario": str(scenario), "road": str(road), "notes": files.notes})
    job.keeper.before_writing_together(texts)
    for path, text in texts.items():
        write_text(job.writing(path), text)
    for note in dict.fromkeys(notes):
        job.say(note)
    return Outcome({"scenarios": written})


def _as_driven(case: Case) -> Scenario:
    """With what the user set, so that the file alone gives the same run."""
    scenario, params = case.scenario, case.params
    given = {key: getattr(params, key) for key in SCENARIO_PARAMS if key in params.given}
    if not (params.seed or "seed" in scenario.params):  # every case counts its seed as given
        given.pop("seed", None)
    ego = replace(scenario.ego, set_speed=case.v_set)
    return replace(scenario, ego=ego, params={**scenario.params, **given})
