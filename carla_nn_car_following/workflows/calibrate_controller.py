"""Fits a controller's parameters to real followers, and writes them as a parameter file."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from ..config import FORMAT_VERSION, OF_CONTROLLER, owner_and_name
from ..control.laws.law import LawMaker
from ..driving.controllers import Controller
from ..evaluation.runs import PlannedRun, Runner
from ..evaluation.suites.followers import SUITE
from ..evaluation.suites.suite import SuiteContext
from ..report.console import console_table
from ..signals import Array
from ..support.errors import InputError
from ..support.execution.executor import Executor
from ..support.files import file_name, prepare_folder, write_text
from ..support.grouping import group_by
from .job import Job, Outcome
from .results import not_played
from .variants import check_one_controller, variants_of

MAX_EVALUATIONS = 60  # of the error and its slopes
DIFFERENCE = 1e-3  # the step of the finite differences, as a share of a parameter's first value
# A long first step can push every parameter to its limit, and the fit then stays there.
FIRST_STEP = 0.25  # as a share of the parameters' first values
TOLERANCE = 1e-5  # the fit ends when a step lowers the cost by less than this
SMALL_ERROR = 0.1  # m: added to the error, so that its logarithm is finite


def calibrate_controller(job: Job) -> Outcome:
    if job.params.uses_carla:
        raise InputError("a controller is calibrated on the embedded simulator. Leave out --host.")
    check_one_controller(variants := variants_of(job, "idm"))
    controller, params = variants[0].controller, variants[0].params
    start = controller.make_law.numbers(params) if isinstance(controller.make_law, LawMaker) else {}
    if not start:
        raise InputError(
            f"{controller.name} has no parameters to fit. Give idm, mpc, "
            "or your own class with keyword arguments whose defaults are floats, such as gain=0.5."
        )
    context = SuiteContext(SUITE, controller, params, None, 0.0, 1, False, {}, len(start) + 1)
    plan, path = SUITE.plan(context), Path(params.out) / f"{file_name(controller.name)}.yaml"
    prepare_folder(path.parent)
    for line in (*context.notes, *not_played(context.left_out)[1:]):
        job.say(line)
    job.say(
        f"Fitting {', '.join(start)} of {controller.name} to {len(plan)} real followers (backend: embedded)"
    )

    with Executor(job.workers) as executor:
        fit = _Fit(controller, start, plan, executor, job.say)
        fit.run()
    (before, _), (after, collisions) = fit.first, fit.best
    summary = (
        f"on the fitted recordings, the spacing RMSE went from {before:.2f} m to {after:.2f} m; "
        f"collisions: {collisions}"
    )
    given = {owner_and_name(key)[1]: text for key, text in controller.values}
    values = {OF_CONTROLLER + name: value for name, value in (given | fit.values).items()}
    document = {
        "format_version": FORMAT_VERSION,
        "controller": controller.source or controller.name,
        **values,
    }
    write_text(
        job.writing(path), f"# {summary}\n" + yaml.safe_dump(document, sort_keys=False, allow_unicode=True)
    )
    rows = [
        {"parameter": name, "unit": controller.parameters[name].unit, "before": start[name], "fitted": value}
        for name, value in fit.values.items()
    ]
    figures = {
        "parameters": rows,
        "spacing_rmse_before": before,
        "spacing_rmse": after,
        "collisions": collisions,
    }
    text = f"\n{console_table(rows)}\n\n{summary}\nTo drive with these values, give --params {path}"
    return Outcome({"backend": "embedded", "path": str(path), "left_out": context.left_out, **figures}, text)


class _Fit:
    """SciPy's L-BFGS-B minimises the logarithm of the followers suite's mean spacing RMSE.

    The unknowns are the parameters over their first values, so that a step means as much to each.
    """

    def __init__(
        self,
        controller: Controller,
        start: Mapping[str, float],
        plan: Sequence[PlannedRun],
        executor: Executor,
        say: Callable[[str], None],
    ) -> None:
        self._controller, self._plan, self._executor, self._say = controller, plan, executor, say
        self._names, self._start = [*start], np.array([*start.values()])
        self._scale = np.where(self._start == 0, 1.0, np.abs(self._start))
        self._limits = np.array([controller.parameters[name].within for name in start]).T
        self.values, self._count, self._weight = dict(start), 0, 0.0
        self.first = self.best = (np.inf, 0)  # the error, and the collisions

    def run(self) -> None:
        from scipy.optimize import minimize  # only here: it takes long to import

        bounds, options = (self._limits / self._scale).T, {"maxfun": MAX_EVALUATIONS, "ftol": TOLERANCE}
        minimize(
            self._cost_and_slopes,
            self._start / self._scale,
            method="L-BFGS-B",
            jac=True,
            bounds=bounds,
            options=options,
        )

    def _cost_and_slopes(self, point: Array) -> tuple[float, Array]:
        """Steep slopes make the optimiser's first step long. So we scale the cost, to get FIRST_STEP."""
        error, slopes = self._error_and_slopes(point)
        cost, slopes = np.log(error + SMALL_ERROR), slopes / (error + SMALL_ERROR)
        self._weight = self._weight or FIRST_STEP / (float(np.linalg.norm(slopes)) or 1.0)
        return self._weight * cost, self._weight * slopes

    def _error_and_slopes(self, point: Array) -> tuple[float, Array]:
        steps = np.where((point + DIFFERENCE) * self._scale > self._limits[1], -DIFFERENCE, DIFFERENCE)
        table = np.clip(np.vstack([point, point + np.diag(steps)]) * self._scale, *self._limits)
        errors, collided = self._drive(table)
        score = float(errors[0].mean()), int(collided[0].sum())
        self._count += 1
        self._say(f"trial {self._count}: spacing RMSE {score[0]:.3f} m, collisions: {score[1]}")
        if self._count == 1:
            self.first = score
        if score < self.best:
            self.best = score
            self.values = {
                name: float(f"{value:.4g}") for name, value in zip(self._names, table[0], strict=True)
            }
        # A collision makes the error jump, which is no slope.
        changes = (errors[1:] - errors[0]) * (collided[1:] == collided[0])
        return score[0], changes.mean(axis=1) / steps

    def _drive(self, table: Array) -> tuple[Array, Array]:
        """(rows, followers): the spacing RMSE and the collisions. The rows share batches where they can."""
        keys = [OF_CONTROLLER + name for name in self._names]
        candidates = [
            self._controller.tuned([*zip(keys, map(repr, row), strict=True)]) for row in table.tolist()
        ]
        results: dict[int, Array] = {}
        for together in group_by(range(len(table)), lambda row: candidates[row].batch_key).values():
            plan = [replace(each, controller=candidates[row]) for row in together for each in self._plan]
            runs = Runner(candidates[together[0]], self._executor).drive(plan)
            figures = [(run.result["spacing_rmse"], run.result["collision"]) for run in runs]
            results.update(zip(together, np.reshape(figures, (len(together), -1, 2)), strict=True))
        errors, collided = np.transpose([results[row] for row in range(len(table))], (2, 0, 1))
        return errors, collided
