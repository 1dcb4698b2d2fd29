"""One run as text: a line for a tick, the list of its figures, and the verdict."""

from collections.abc import Sequence

from ..car.vehicle import load_vehicle
from ..control.states import STATES, State
from ..control.supervisor import REASONS
from ..driving.episode import Tick
from ..evaluation.columns import combined, shown_name, unused_metrics
from ..evaluation.meanings import meaning_of, unit_of
from ..evaluation.runs import RunResult
from ..evaluation.verdict import cause_sentences, plain_reason
from ..scenario.case import Case
from ..signals import GAP_OFFSET
from ..support.terminal import ascii_powers
from .table import cell, printable
from .terms import STATUS

STRONG_ENGINE_BRAKING = 1.5  # m/s²: enough to follow a lead that brakes gently
NOTICEABLE_DECEL = 0.5  # m/s²
CLOSING_SPEED = 0.1  # m/s from which a line says that the ego closes in

_LISTED = (
    *("min_clearance", "min_ttc_bumper", "mean_abs_gap_error", "mean_v_ego", "max_decel", "max_brake"),
    *("rms_jerk", "gap_rmse", "v_rel_rmse", "supervisor_share", "limit_share"),
)


def legend(case: Case, on_radar: bool) -> str:
    """What a newcomer needs to read the lines of the ticks."""
    lines = [
        "The ego is our car, and the lead is the car ahead. The clearance is measured bumper to bumper.",
        "The relative speed is the lead's speed minus the ego's: it is negative while the ego closes in.",
    ]
    if on_radar:
        lines.append("The estimate is the clearance that the ego finds with its radar.")
    if _has_strong_engine_braking(case):
        lines.append("This car slows by lifting the throttle. It needs the brake only to slow hard.")
    return "\n".join(lines)


def tick_heading(on_radar: bool) -> str:
    names = _tick_cells("time", "ego", "relative", "clearance", "estimate", "error", on_radar)
    units = _tick_cells("s", "speed m/s", "speed m/s", "m", "m", "m", on_radar)
    return f"{names}  throttle   brake  state\n{units}    0 to 1  0 to 1"


def tick_line(tick: Tick) -> str:
    lead, estimate, command = tick.truth.lead, tick.decision.estimate, tick.decision.command
    v_rel = clearance = estimated = error = "-"
    if lead.present[0]:
        v_rel, clearance = _signed(lead.v_rel[0]), f"{lead.gap[0] - GAP_OFFSET:.2f}"
    if estimate and estimate.present[0]:
        estimated = f"{estimate.gap[0] - GAP_OFFSET:.2f}"
        error = _signed(estimate.gap[0] - lead.gap[0]) if lead.present[0] else "-"
    time, speed = f"{tick.t:.1f}", f"{tick.observation.speed[0]:.2f}"
    cells = _tick_cells(time, speed, v_rel, clearance, estimated, error, estimate is not None)
    return f"{cells}{command.throttle[0]:10.2f}{command.brake[0]:8.2f}  {_state(tick)}"


def _signed(value: float) -> str:
    return f"{round(value, 2) + 0.0:+.2f}"  # never -0.00


def _tick_cells(
    time: str, speed: str, v_rel: str, clearance: str, estimate: str, error: str, on_radar: bool
) -> str:
    return f" {time:>5}{speed:>11}{v_rel:>11}{clearance:>11}" + f"{estimate:>10}{error:>7}" * on_radar


def _state(tick: Tick) -> str:
    lead, decision = tick.truth.lead, tick.decision
    if reason := REASONS[decision.reason[0]]:
        return f"supervisor: {reason}"
    if decision.state[0] in (State.OFF, State.STANDBY):
        return f"ACC: {STATES[decision.state[0]]}"
    if not lead.present[0]:
        return "free road"
    if decision.estimate and not decision.estimate.present[0]:
        return "lead not detected"
    # `follow_state` compares the gap with the desired gap, which is short at a low speed.
    beyond = "closing in" if lead.v_rel[0] < -CLOSING_SPEED else "beyond desired gap"
    return (beyond, "following", "too close")[decision.follow_state[0]]


def run_list(result: RunResult, chosen: Sequence[str] = ()) -> str:
    """A line for each metric that has a value. It leaves room for the prefix of `ros2 launch`."""
    listed = chosen or [metric for metric in _LISTED if metric not in unused_metrics([result])]
    rows = []
    for metric in listed:
        if result.get(metric) is not None:
            (value,) = combined([result], [metric]).values()
            rows.append((shown_name(metric), cell(value), ascii_powers(unit_of(metric)), meaning_of(metric)))
    width = max((len(name) for name, *_ in rows), default=0)
    lines = [
        printable(f"Result of {result['controller']} in {result['scenario']} (backend: {result['backend']})"),
        f"  {'sees':<{width}}  {result['sees']}",
        *(
            f"  {name:<{width}} {value:>7} {unit:<4}  {meaning}".rstrip()
            for name, value, unit, meaning in rows
        ),
    ]
    return "\n".join(lines)


def remarks(result: RunResult, case: Case) -> list[str]:
    """What the figures do not tell: how the ego slowed, why the supervisor acted, and why the run failed."""
    dt = case.params.dt
    lines = [
        f"The supervisor acted for {ticks * dt:.2f} s ({reason}). {STATUS['reason'][reason]}"
        for reason, ticks in result["interventions"].items()
    ]
    if result["takeover_requests"]:
        lines.append(
            "The ACC asked the driver to take over. The column takeover of --trace says when and why."
        )
    slowed = (result["max_decel"] or 0.0) > NOTICEABLE_DECEL and not result["collision"]
    if slowed and not result["max_brake"] and _has_strong_engine_braking(case):
        lines.append("The ego never used the brake. It slowed by lifting the throttle (engine braking).")
    return lines + [f"{sentence}." for sentence in cause_sentences(result)]


def _has_strong_engine_braking(case: Case) -> bool:
    return load_vehicle(case.params.vehicle).drag > STRONG_ENGINE_BRAKING


def verdict_line(results: Sequence[RunResult], left_out: int = 0) -> str:
    """One plain line. `left_out` counts the cases that could not be played."""
    failed = [result for result in results if not result["passed"]]
    if left_out:
        passed = f"{len(results) - len(failed):,} of {len(results):,} runs passed"
        return f"FAILED: {left_out:,} of the cases could not be played, and {passed}"
    if len(results) == 1 and failed:
        return f"FAILED: {plain_reason(failed[0])}"
    if failed:
        collisions = sum(result["collision"] for result in results)
        return f"FAILED: {len(failed)} of {len(results)} runs, {collisions or 'none'} of them by a collision"
    clearances = [result["min_clearance"] for result in results if result["min_clearance"] is not None]
    closest = (
        f"minimum clearance {min(clearances):.2f} m" if clearances else "no vehicle was in the ego's path"
    )
    how_many = f"all {len(results)} runs, " if len(results) > 1 else ""
    return f"PASSED: {how_many}no collision, {closest}"
