"""Open-loop replay: a controller gets a recorded car's radar, and its pedals have no effect."""

from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path

import numpy as np

from ..car.radar import radar_of
from ..car.vehicle import load_vehicle
from ..config import Params
from ..scenario.recordings.radar_log import RadarEntries, RadarLog
from ..signals import Array, Goal, Observation, RadarFrame
from ..support.files import write_csv
from .controllers import Controller
from .driver import Decision, Driver
from .recording import NAMED_SIGNALS, Trace

TRACK_LIST = Path(__file__).parents[1] / "car" / "radars" / "track-list.yaml"
LONGEST_SILENCE = 1.0  # s without a row. A shorter silence is an empty road, or rows that the logger lost.
ACCEL_SPAN = 0.5  # s over which the recorded speed is differenced
_NUMBERS = (
    "v_ego",
    "gap_est",
    "v_rel_est",
    "throttle",
    "brake",
    "accel_request",
    "lateral_est",
    "lead_probability",
)


def replay_open_loop(log: RadarLog, controller: Controller, params: Params) -> Trace:
    """`t` is on the log's own clock. The `track_` signals are (T, N), in the radar's frame."""
    params, t = controller.adjusted(params), tick_times(log.radar.t, params.dt)
    v_set = log.ego.speed.max() + params.v_set_margin if params.v_set is None else params.v_set
    goal = Goal(np.array([v_set]), np.array([params.headway]), params.d0)
    driver = Driver(controller, params, goal, open_loop=True)
    trace: Trace = {}
    for tick, now in enumerate(observations(log, t, radar_of(params).columns)):
        for name, value in _signals(now, driver.decide(now)).items():
            if not tick:
                trace[name] = np.zeros((len(t), *np.shape(value)), np.asarray(value).dtype)
            trace[name][tick] = value
    pedal, speed = trace["throttle"] - trace["brake"], trace["v_ego"]
    request = load_vehicle(params.vehicle).acceleration(pedal, speed)
    return {"t": t, **trace, "accel_request": request, "gap_desired": goal.desired_gap(speed)}


def tick_times(rows: Array, dt: float) -> Array:
    """Times halfway between the radar's cycles, so that jitter does not put two cycles into one tick."""
    phase = np.angle(np.exp(2j * np.pi * (rows - rows[0]) / dt).sum()) / (2 * np.pi)
    first = round(rows[0] + (phase + 0.5) * dt, 3)
    return first + dt * np.arange(max(int(np.ceil((rows[-1] - first) / dt)), 0) + 1)


def observations(log: RadarLog, t: Array, columns: int) -> Iterator[Observation]:
    ego = log.ego
    speed = np.interp(t, ego.t, ego.speed)
    accel = (speed - np.interp(t - ACCEL_SPAN, ego.t, ego.speed)) / ACCEL_SPAN
    yaw_rate = np.zeros(len(t)) if ego.yaw_rate is None else np.interp(t, ego.t, ego.yaw_rate)
    ends = np.append(0, np.searchsorted(log.radar.t, t, "right"))
    alive = t - log.radar.t[np.maximum(ends[1:] - 1, 0)] <= LONGEST_SILENCE
    for tick in range(len(t)):
        now = slice(tick, tick + 1)
        returns = _returns(log.radar, np.arange(ends[tick], ends[tick + 1]), t[tick], columns)
        frame = RadarFrame(*returns, alive[now], t[now] - t[0])
        yield Observation(frame, speed[now], accel[now], np.zeros(1), yaw_rate[now], None, t=frame.stamp)


def _returns(
    entries: RadarEntries, rows: Array, t: float, columns: int
) -> tuple[Array, Array, Array, Array, Array]:
    """The nearest entries as radar returns, each extrapolated to the tick's time."""
    rows = rows[entries.valid[rows]]
    v_rel = entries.v_rel[rows]
    place = entries.x[rows] + v_rel * (t - entries.t[rows]) + 1j * entries.y[rows]
    nearest = np.argsort(np.abs(place))[:columns]
    place, filled = place[nearest], slice(len(nearest))
    depth, azimuth, altitude, velocity = np.zeros((4, 1, columns), np.float32)
    depth[0, filled], azimuth[0, filled] = np.abs(place), np.angle(place)
    velocity[0, filled] = v_rel[nearest] * np.cos(np.angle(place))
    return depth, azimuth, altitude, velocity, depth > 0


def _signals(now: Observation, decision: Decision) -> dict[str, Array | float]:
    lead, tracks = decision.estimate, decision.tracks
    assert lead and tracks, "a log has no truth, so the controller must be on radar"
    known = 1.0 if lead.present[0] else np.nan
    place = tracks.distance[0] * np.exp(1j * tracks.azimuth[0])
    return {
        "v_ego": now.speed[0],
        "gap_est": known * float(lead.gap[0]),
        "v_rel_est": known * float(lead.v_rel[0]),
        "throttle": decision.command.throttle[0],
        "brake": decision.command.brake[0],
        "lateral_est": known * float(tracks.features["d_radar"][0] * np.sin(tracks.features["azimuth"][0])),
        "lead_probability": tracks.probability[0].max(),
        "source": decision.source[0],
        "reason": decision.reason[0],
        "acc_state": decision.state[0],
        "takeover": decision.takeover[0],
        "track_x": place.real,
        "track_y": place.imag,
        "track_clearance": tracks.clearance[0],
        "track_speed": tracks.speed[0],
        "track_probability": tracks.probability[0],
        "track_confirmed": tracks.confirmed[0],
    }


def write_open_loop_trace(path: Path, trace: Trace) -> None:
    # A Unix time needs more digits than the CSV writer gives to a float.
    t = (round(Decimal(each), 3) for each in trace["t"].tolist())
    names = ([words[index] for index in trace[name]] for name, words in NAMED_SIGNALS.items())
    columns = zip(t, *(trace[name].tolist() for name in _NUMBERS), *names, strict=True)
    write_csv(path, ("t", *_NUMBERS, *NAMED_SIGNALS), columns)
