"""Plans a job from the names and values that a user gives: its controllers, suites, cases and file names."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress, product
from math import prod
from pathlib import Path
from typing import Any, TypeGuard

from ..config import ALL_WEATHERS, SUITES, Params, is_parameter
from ..driving.controllers import BUILT_IN, Controller, load_controllers, tuned_controllers
from ..driving.scenarios import scenarios_of
from ..evaluation.runs import PlannedRun
from ..evaluation.suites import load_suite
from ..evaluation.suites.suite import Suite
from ..evaluation.summary import variant_name
from ..report.names import variant_title
from ..scenario.case import Case, make_case
from ..scenario.format import is_path, parse_scenario, with_values
from ..scenario.lead_trace import recordings_of
from ..scenario.model import Scenario
from ..support.declared import specs, typed
from ..support.errors import InputError, unknown
from ..support.files import MAX_NAME_BYTES, file_name, shortened
from ..support.grouping import group_by
from .job import Job
from .validation import is_folder, refuse_scenario_values

MAX_CASES = 1_000_000
MAX_COMBINATIONS = 100_000
# The parameters that `load_controllers` reads. Variants that agree in them share a perception set-up.
_CONTROLLER_PARAMS = ("controller", "perception", "selector", "supervisor", "models_dir")
_CANNOT_VARY = ("out", "data_dir", "backend", "host")


@dataclass(frozen=True, eq=False)
class Variant:
    """One controller, with one value of each name that --vary gives."""

    controller: Controller
    params: Params
    varied: Mapping[str, Any] = field(default_factory=dict)
    label: Sequence[object] = ()  # added to its file names, so that they differ from other variants'

    @property
    def name(self) -> str:
        """Unique in its job. `variant_name` gives the same for each of its runs."""
        return variant_name({"controller": self.controller.name, **self.result_keys})

    @property
    def controller_key(self) -> tuple[Any, ...]:
        """Equal for the variants that share a controller."""
        own = (getattr(self.params, name) for name in _CONTROLLER_PARAMS)
        return self.controller.name, self.controller.values, *own

    @property
    def title(self) -> str:
        return variant_title({"controller": self.controller.name, **self.result_keys})

    @property
    def scenario_values(self) -> dict[str, Any]:
        return {name: value for name, value in self.varied.items() if not is_parameter(name)}

    @property
    def declared(self) -> dict[str, Any]:
        """The values for the parameters of an OpenSCENARIO file."""
        values = self.scenario_values
        return {name.removeprefix("$"): values[name] for name in values if not is_path(name)}

    @property
    def result_keys(self) -> dict[str, Any]:
        """What is added to the result of each of its runs."""
        return {"varied": dict(self.varied)} if self.varied else {}


def variants_of(job: Job, default: str) -> list[Variant]:
    """`default` is a comma list: the controllers that drive if the user names none."""
    for name, given in (
        ("controller", job.controllers),
        ("perception", job.perception is not None),
        ("selector", job.selector is not None),
    ):
        if given and name in (job.options.vary or ()):
            raise InputError(f"give the {name} either as an argument or in vary, not in both.")
    loaded: dict[tuple[Any, ...], list[Controller]] = {}
    found = []
    for params, varied in _combinations(job):
        key = tuple(getattr(params, name) for name in _CONTROLLER_PARAMS)
        if key not in loaded:
            wanted = job.controllers or _names(params.controller or default)
            loaded[key] = _load_controllers(job, wanted, params)
        found += [
            Variant(controller, params, varied) for controller in tuned_controllers(loaded[key], params)
        ]
    swept = [name for name in job.options.swept if name != "controller"]
    names = [[f"{name}-{each.varied[name]}" for name in swept] for each in found]
    if len({variant.controller.name for variant in found}) > 1:
        names = [[each.controller.name, *own] for each, own in zip(found, names, strict=True)]
    return [replace(each, label=label) for each, label in zip(found, numbered_if_equal(names), strict=True)]


def folder_of_controllers(job: Job) -> Path | None:
    name = job.params.controller
    return Path(name) if _names_a_folder(name) and not job.controllers else None


def _names_a_folder(name: object) -> TypeGuard[str]:
    """A built-in name wins over a folder of that name."""
    return isinstance(name, str) and name.strip().lower() not in ("", *BUILT_IN) and is_folder(name)


def without(params: Params, keys: Sequence[str]) -> Params:
    """As if the user had not given these."""
    return replace(params, **{key: getattr(Params, key) for key in keys}, given=params.given - {*keys})


def check_one_controller(variants: Sequence[Variant]) -> None:
    if len({str(variant.varied) for variant in variants}) < len(variants):
        raise InputError("a list of controllers needs --mode eval.")


def _combinations(job: Job) -> Iterator[tuple[Params, dict[str, Any]]]:
    """The parameters for each combination of the values of --vary, and those values."""
    sweep = {}
    for name, texts in (job.options.vary or {}).items():
        parse = specs(Params)[name].parse if name in specs(Params) else typed
        sweep[name] = dict.fromkeys(map(parse, texts))
        if name in _CANNOT_VARY and len(sweep[name]) > 1:
            raise InputError(f"{name} holds for the whole job, and cannot vary.")
    if prod(map(len, sweep.values())) > MAX_COMBINATIONS:
        raise InputError(f"that is over the limit of {MAX_COMBINATIONS:,} combinations. Vary fewer values.")
    for values in product(*sweep.values()):
        varied = dict(zip(sweep, values, strict=True))
        yield job.params.updated(**{k: v for k, v in varied.items() if is_parameter(k)}), varied


def _names(comma_list: str) -> list[str]:
    """A comma in the name of a file that exists does not end that name."""
    parts, names = comma_list.split(","), []
    while parts:
        joined = (",".join(parts[:count]) for count in range(len(parts), 1, -1))
        name = next((each for each in joined if _is_file(each.strip())), parts[0])
        names.append(name.strip())
        del parts[: name.count(",") + 1]
    return list(dict.fromkeys(filter(None, names))) or [comma_list]


def _is_file(name: str) -> bool:
    """As FILE.py, or as FILE.py:Class."""
    path, _, class_name = name.rpartition(":")
    return os.path.isfile(path if path and class_name.isidentifier() else name)  # noqa: PTH113


def _load_controllers(job: Job, wanted: Sequence[Any], params: Params) -> list[Controller]:
    for name in filter(_names_a_folder, wanted):
        raise InputError(
            f"{name} is a folder. To grade its files, give it alone to --controller in --mode eval."
        )
    if all(isinstance(each, Controller) for each in wanted):
        return list(wanted)
    found = load_controllers(wanted, params, job.perception, job.selector)
    # Results are grouped by name. So a user's controllers that share a name, such as two nets, get numbers.
    for rows in group_by(range(len(found)), lambda row: found[row].name.lower()).values():
        for number, row in enumerate(rows, 1):
            if len(rows) > 1 and found[row].source:
                found[row] = replace(found[row], name=f"{found[row].name}-{number}")
    for name, count in Counter(controller.name.lower() for controller in found).items():
        if count > 1:
            raise InputError(f"two controllers are called '{name}'. Rename one class, or name it only once.")
    return found


def scenarios_from(
    sources: Sequence[Any],
    params: Params,
    say: Callable[[str], None],
    declared: Mapping[str, Any],
    sample: int | None,
    left_out: dict[str, str] | None = None,
) -> list[Scenario]:
    """From names, files, mappings and scenarios. With none, those that the parameters name."""
    if not sources:
        return scenarios_of(params, say, declared, sample, left_out)
    if params.lead_trace:
        raise InputError("a lead trace is a scenario of its own. Give scenario or lead_trace, not both.")
    found = []
    for each in sources:
        if isinstance(each, (str, Path)):
            found += scenarios_of(params.updated(scenario=each), say, declared, sample, left_out)
        elif declared:
            raise unknown("parameter", next(iter(declared)), specs(Params))
        else:
            found.append(each if isinstance(each, Scenario) else parse_scenario(each))
    return found


def cases_of(
    job: Job, variants: Sequence[Variant], default_seeds: int = 1, left_out: dict[str, str] | None = None
) -> list[list[Case]]:
    """For each variant, scenarios x weathers x seeds. Without `left_out`, an unplayable case is a warning."""
    seeds, found = job.options.seeds or default_seeds, []
    read: dict[object, list[Scenario]] = {}
    paths = [name for name in variants[0].scenario_values if is_path(name)]
    for variant in variants:
        params = variant.controller.adjusted(variant.params)
        # A recording's scenario depends on the gap that is kept; a file is read only once.
        source = params if params.lead_trace else params.scenario, *variant.declared.values()
        if source not in read:
            say = job.say if not read else lambda _: None
            read[source] = scenarios_from(
                job.scenarios, params, say, variant.declared, job.options.sample, left_out
            )
        weathers = ALL_WEATHERS if job.options.weather_all else (params.weather,)
        if len(variants) * len(read[source]) * len(weathers) * seeds > MAX_CASES:
            raise InputError(f"that is over the limit of {MAX_CASES:,} runs. Give fewer seeds.")
        cases = []
        for written in read[source]:
            scenario = with_values(written, {k: v for k, v in variant.varied.items() if k in paths})
            own = variant.params.defaulting(scenario.params)
            variant.controller.warn_of_differences(own)
            for weather, seed in product(weathers, range(own.seed, own.seed + seeds)):
                seeded = replace(own, weather=weather, seed=seed, given=own.given | {"seed"})
                cases.append(make_case(scenario, seeded))
        found.append(cases)
    return found


def plan_scenarios(job: Job, variants: Sequence[Variant]) -> dict[Variant, list[PlannedRun]]:
    plans = {}
    for variant, cases in zip(variants, cases_of(job, variants, left_out=job.left_out), strict=True):
        plan = chosen_case(job, [PlannedRun(case, variant.result_keys) for case in cases])
        files = trace_files(job, variant.label, [each.case for each in plan])
        plans[variant] = [replace(each, trace_file=file) for each, file in zip(plan, files, strict=True)]
    return plans


def chosen_case(job: Job, plan: list[PlannedRun]) -> list[PlannedRun]:
    """The runs that --case names. Without that flag, all of them."""

    def full_name(run: PlannedRun) -> str:
        return case_name(run.case.scenario.name, run.labels.get("suite_seed", run.case.params.seed))

    if not (wanted := job.options.case):
        return plan
    if not plan:
        raise InputError("this suite cannot drive one of its cases alone. Leave out --case.")
    if not (chosen := [run for run in plan if wanted in (run.case.scenario.name, full_name(run))]):
        raise InputError(
            f"this job has no case {wanted[:80]!r}. Its first case is {full_name(plan[0])!r}. "
            "Check the name, and give the same --seed, --seeds and --sample as before."
        )
    return chosen


def case_name(scenario: str, seed: int) -> str:
    """As a failure is printed, and as --case takes it."""
    return f"{scenario}, seed {seed}"


def trace_files(job: Job, prefix: Sequence[object], cases: Sequence[Case]) -> list[str]:
    """Where --trace puts each case. Existing files of these names get a backup."""
    if not job.options.trace:
        return [""] * len(cases)
    paths = [labelled(Path(job.options.trace), [*prefix, *label]) for label in labels(cases)]
    for path in paths:
        job.backups.before_writing(path)
    return list(map(str, paths))


def suites_of(job: Job) -> list[Suite]:
    if job.options.weather_all:
        raise InputError(
            "weather changes only CARLA's picture, and suites run without it. Leave out --weather-all."
        )
    names, given = [], job.options.suite
    for name in [given] if Path(given).is_file() else filter(None, map(str.strip, given.split(","))):
        if name.lower() == "all":
            names += _all_suites(job.params)
        else:
            names.append(name.lower() if name.lower() in SUITES else name)
    if not names:
        raise InputError(f"--suite names no suite. Choose from: {', '.join(SUITES)}, all.")
    suites = list(map(load_suite, dict.fromkeys(names)))
    if job.options.case and len(suites) > 1:
        raise InputError("--case picks from one suite. Give --suite only the suite that has this case.")
    refuse_scenario_values(job.options, "a suite", takes_declared=not set(names) & {*SUITES})
    return suites


def _all_suites(params: Params) -> list[str]:
    """Those that need recordings are included only if they have any."""
    recordings = recordings_of(Path(params.lead_trace), params, [], {}) if params.lead_trace else {}
    can_run = {"traces": bool(recordings), "followers": any(each.followers for each in recordings.values())}
    return [name for name in SUITES if can_run.get(name, True)]


def labels(cases: Sequence[Case]) -> list[list[object]]:
    """For each case, its scenario, weather and seed, as far as these differ between the cases."""
    full = [(case.scenario.name, case.params.weather, f"seed{case.params.seed}") for case in cases]
    varies = [len(set(column)) > 1 for column in zip(*full, strict=True)]
    return numbered_if_equal([list(compress(label, varies)) for label in full])


def numbered_if_equal(names: Sequence[Sequence[object]]) -> list[list[object]]:
    """The names, each with a number added if any two would give the same file name."""
    if len({file_name(*name).lower() for name in names}) == len(names):
        return list(map(list, names))
    return [[*name, number] for number, name in enumerate(names, 1)]


def labelled(path: Path, label: Sequence[object]) -> Path:
    """The file of one run among several."""
    if not label:
        return path
    return path.with_name(shortened(f"{path.stem}_{file_name(*label)}", MAX_NAME_BYTES) + path.suffix)
