"""An OpenSCENARIO parameter distribution, or a folder of them, as a suite."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ...openscenario.distribution import distribution_files, draw, unused_files
from ...support.errors import InputError
from ..runs import Row, Run
from .suite import USUAL_SETUP, Suite, SuiteContext, SuiteScenario, grouped, values, verdict_row


def scenarios(path: Path, files: list[Path], context: SuiteContext) -> Iterator[SuiteScenario]:
    for file in unused_files(path, files) if path.is_dir() else ():
        context.left_out[file.name] = (
            "it is a plain scenario among distributions. Drive it with --scenario FILE."
        )
    for file in files:
        drawn = draw(file, context.sample, context.asked.seed, context.declared)
        context.notes.extend([drawn.describe(), *(note for note in drawn.notes if note not in context.notes)])
        context.left_out.update({name: reason for name, _, reason in drawn.refused})
        for scenario, parameters in drawn.cases:
            yield SuiteScenario(scenario, drawn.name, _numbers(parameters), {"parameters": parameters})


def _numbers(parameters: dict[str, str]) -> dict[str, float]:
    numbers = {}
    for name, text in parameters.items():
        with suppress(ValueError):
            numbers[name] = float(text)
    return numbers


def summarise(runs: Sequence[Run]) -> list[Row]:
    files = grouped(runs)
    return [
        {"file": name, **verdict_row(group), "nothing happened": sum(values(group, "nothing_happened"))}
        for name, group in (files | ({"all": list(runs)} if len(files) > 1 else {})).items()
    ]


def suite_of(path: Path) -> Suite:
    files = distribution_files(path)
    if not files:
        raise InputError(f"{path} holds no parameter distribution. Drive a plain scenario with --scenario.")
    return Suite(
        path.resolve().stem,
        "OpenSCENARIO cases",
        USUAL_SETUP,
        (
            "A run fails on a collision, if the ego stays behind without a reason, or if nothing happened.",
            "The file's own criteria are not applied.",
        ),
        lambda context: context.plan(list(scenarios(path, files, context))),
        summarise=summarise,
        expect={},
    )
