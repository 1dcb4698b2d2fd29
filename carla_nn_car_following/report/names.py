"""The names of runs, as people read them. A name holds what tells a run from the others, and nothing else."""

from collections.abc import Sequence

from ..evaluation.columns import supervisor_in_words
from ..evaluation.runs import Run, RunResult, user_seed
from ..evaluation.summary import varied_texts
from ..support.grouping import group_by


def variant_parts(result: RunResult) -> dict[str, str]:
    """The controller, and the values that --vary gave it."""
    parts = {name: supervisor_in_words(f"{name}={text}") for name, text in varied_texts(result).items()}
    parts.pop("controller", None)
    return {"controller": result["controller"], **parts}


def case_parts(result: RunResult) -> dict[str, str]:
    suite, scenario = result.get("suite") or "", result["scenario"]
    prefix = "" if scenario.startswith(suite) else suite
    return {
        "suite": prefix,
        "scenario": scenario,
        "weather": result["weather"],
        "seed": f"seed {user_seed(result)}",
    }


def variant_title(result: RunResult) -> str:
    return ", ".join(variant_parts(result).values())


def names_of(runs: Sequence[Run], with_variant: bool = True) -> dict[Run, str]:
    """If nothing differs, the name is the scenario's. Runs that still share a name get numbers."""
    parts = {
        run: (variant_parts(run.result) if with_variant else {}) | case_parts(run.result) for run in runs
    }
    keys = dict.fromkeys(key for own in parts.values() for key in own)
    differing = [key for key in keys if len({own.get(key) for own in parts.values()}) > 1] or ["scenario"]
    namesakes = group_by(runs, lambda run: ", ".join(filter(None, map(parts[run].get, differing))))
    return {
        run: f"{name} (no. {number})" if len(own) > 1 else name
        for name, own in namesakes.items()
        for number, run in enumerate(own, 1)
    }
