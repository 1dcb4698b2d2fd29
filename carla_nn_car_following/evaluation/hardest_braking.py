"""The hardest braking in the replay of a radar log: when it was, and for which object."""

from dataclasses import dataclass

import numpy as np

from ..config import Params
from ..control.arbiter import SOURCES
from ..control.belief import NEGLIGIBLE
from ..control.stopping import StoppingModel
from ..driving.recording import Trace
from ..scenario.recordings.radar_log import RadarEntries
from ..signals import GAP_OFFSET
from .causes import urgency_of
from .metrics import AT_REST_BELOW

_WITHOUT_OBJECT = ("set-speed", "bend")  # these sources of the pedal look at no track
_LEAD_FIRST = 0.1  # m/s² by which another track must be more urgent than the lead, to be named instead
_NO_BRAKING_BELOW = 0.005  # m/s²: a smaller deceleration rounds to 0.00
_STATIONARY_BELOW = 1.0  # m/s
_RECENT, _SAME_PLACE = 1.25, 3.0  # s for which a track lives without a row; m between the track and its row


@dataclass(frozen=True)
class Braking:
    tick: int
    decel: float  # m/s²
    sentences: str  # what it was for
    place: tuple[float, float] | None = None  # of that object: x and y from the radar


def requested_decel(trace: Trace) -> np.ndarray:
    """Holding a stationary car does not count as braking."""
    return np.where(trace["v_ego"] >= AT_REST_BELOW, -trace["accel_request"], 0.0)


def hardest_braking(trace: Trace, entries: RadarEntries, params: Params) -> Braking | None:
    """`trace` is that of `replay_open_loop`. None if the controller never asked to slow down."""
    decels = requested_decel(trace)
    tick, decel = int(decels.argmax()), float(decels.max())
    if decel < _NO_BRAKING_BELOW:
        return None
    now = {name: values[tick] for name, values in trace.items()}
    probability, clearance, source = now["track_probability"], now["track_clearance"], SOURCES[now["source"]]
    if source in _WITHOUT_OBJECT or not (probability > NEGLIGIBLE).any():
        return Braking(tick, decel, "This braking was not for an object.")
    off_lead = np.where(now["track_confirmed"], np.abs(clearance + GAP_OFFSET - now["gap_est"]), np.inf)
    lead = off_lead.argmin() if np.isfinite(off_lead).any() else None
    urgency = urgency_of(StoppingModel(params), clearance, now["v_ego"], now["track_speed"], probability)
    if source == "law" and lead is not None:
        # The following law brakes for the lead, unless another selected track needs clearly more braking.
        urgency = np.where(now["track_confirmed"], urgency, 0.0)
        urgency[lead] += _LEAD_FIRST
    track = urgency.argmax()
    x, y, speed = (float(now[f"track_{name}"][track]) for name in ("x", "y", "speed"))
    motion = "stationary" if abs(speed) < _STATIONARY_BELOW else f"moving at {speed:.1f} m/s"
    what = "the lead" if track == lead else "an object that was not the lead"
    sentences = (
        f"This braking was for {what}. It was {motion}, "
        f"{x:.1f} m ahead of the radar and {abs(y):.1f} m to the {'left' if y > 0 else 'right'}. "
        f"The probability that this object was in the ego's path was {100 * probability[track]:.0f} %."
    )
    return Braking(tick, decel, sentences + _row_of(entries, now["t"], x, y), (round(x, 2), round(y, 2)))


def _row_of(entries: RadarEntries, t: float, x: float, y: float) -> str:
    """A sentence with the values of the object's latest row, by which the user can find it in the file."""
    rows = np.flatnonzero(entries.valid & (entries.t <= t) & (entries.t > t - _RECENT))
    age = t - entries.t[rows]
    off = np.hypot(entries.x[rows] + entries.v_rel[rows] * age - x, entries.y[rows] - y)
    if not (off < _SAME_PLACE).any():
        return ""
    row = rows[(off + 2 * age).argmin()]  # each second of age counts as 2 m
    return (
        f" In radar.csv it is the row with t = {entries.t[row]:.3f} s, x = {entries.x[row]:.2f} m "
        f"and y = {entries.y[row]:.2f} m."
    )
