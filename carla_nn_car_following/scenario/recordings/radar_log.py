"""A real radar's track list, with the car's own motion: a folder with radar.csv and ego.csv."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...signals import Array
from ...support.errors import InputError
from .numeric import read_numeric
from .samples import MAX_HOLE, MAX_SPEED, STANDSTILL_NOISE

YAW_RATES = ("yaw_rate", "yaw_rate_gyro", "yaw_rate_can")  # the first one that has values is used
MAX_LATERAL_ACCEL = 12.0  # m/s², more than tyres give
# How the scenery's v_rel relates to the car's speed if the log has a common mistake. Right is -1.
_MISTAKES = {
    1.0: "v_rel seems to be positive when closing, and must be negative",
    -1 / 3.6: "the speed seems to be in km/h. If so, name the column 'speed (km/h)'",
    -3.6: "v_rel seems to be in km/h. If so, name the column 'v_rel (km/h)'",
}

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Entries:
    """One element for each row of radar.csv, sorted by time."""

    t: Array  # s, on the log's own clock
    x: Array  # m ahead of the radar; x, y and v_rel may be NaN where an entry is not valid
    y: Array  # m to its left
    v_rel: Array  # m/s, negative when closing
    valid: Array  # bool; all True if the log does not say
    new_track: Array | None  # bool
    slot: Array | None
    frame: Array | None  # the column `frame` or `counter`: the same within one radar cycle, and it may wrap


@dataclass(frozen=True, eq=False)
class Motion:
    """The rows of ego.csv that have a speed. The times rise, on the same clock as the radar's."""

    t: Array
    speed: Array  # m/s
    yaw_rate: Array | None  # rad/s, positive to the left


@dataclass(frozen=True, eq=False)
class RadarLog:
    name: str
    radar: Entries
    ego: Motion


def read_radar_log(folder: Path | str) -> RadarLog:
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds radar.csv and ego.csv.")
    files = {path.name.lower(): path for path in folder.iterdir()}
    radar = _entries(files.get("radar.csv", folder / "radar.csv"))
    ego = _motion(files.get("ego.csv", folder / "ego.csv"))
    covered = (radar.t >= ego.t[0] - MAX_HOLE) & (radar.t <= ego.t[-1] + MAX_HOLE)
    if not covered.all():
        raise InputError(
            f"{folder}: radar.csv runs from {radar.t[0]:.1f} to {radar.t[-1]:.1f} s, but ego.csv from "
            f"{ego.t[0]:.1f} to {ego.t[-1]:.1f} s. Put both on one clock, or cut radar.csv."
        )
    for doubt in _doubts(radar, ego):
        log.warning("%s: %s.", folder, doubt)
    return RadarLog(folder.resolve().name, radar, ego)


def _entries(path: Path) -> Entries:
    columns = read_numeric(path, ("t", "x", "y", "v_rel"), ("valid", "new_track", "slot", "frame", "counter"))
    valid = np.nan_to_num(columns.get("valid", np.ones(len(columns["t"])))) != 0
    for name in ("x", "y", "v_rel"):
        _refuse(
            path, columns, valid & np.isnan(columns[name]), f"has no {name}. Fill it in, or set valid to 0"
        )
    too_fast = valid & (np.abs(columns["v_rel"]) > 2 * MAX_SPEED)
    _refuse(path, columns, too_fast, f"has a v_rel over {2 * MAX_SPEED:g} m/s. Check its unit")
    return Entries(
        **{name: columns[name] for name in ("t", "x", "y", "v_rel")},
        valid=valid,
        new_track=np.nan_to_num(columns["new_track"]) != 0 if "new_track" in columns else None,
        slot=columns.get("slot"),
        frame=columns.get("frame", columns.get("counter")),
    )


def _motion(path: Path) -> Motion:
    columns = read_numeric(path, ("t", "speed"), YAW_RATES)
    t, speed = columns["t"], columns["speed"]
    _refuse(path, columns, speed < -STANDSTILL_NOISE, "has a negative speed. Cut out the reversing")
    too_fast = f"has a speed over {MAX_SPEED:g} m/s. State the unit, as in 'speed (km/h)'"
    _refuse(path, columns, speed > MAX_SPEED, too_fast)
    # A logger that writes a row for each message leaves the other signals' cells empty.
    kept = np.flatnonzero(~np.isnan(speed))
    kept = kept[np.diff(t[kept], prepend=-np.inf) > 0]
    if len(kept) < 2:
        raise InputError(f"{path}: it needs at least two rows with a speed, at different times.")
    yaw_rate = None
    if name := next((name for name in YAW_RATES if name in columns), None):
        known = ~np.isnan(columns[name])
        yaw_rate = np.interp(t[kept], t[known], columns[name][known])
        if np.percentile(np.abs(yaw_rate * speed[kept]), 95) > MAX_LATERAL_ACCEL:
            raise InputError(
                f"{path}: no car turns so fast in rad/s. State the unit, as in '{name} (deg/s)'."
            )
    return Motion(t[kept], np.maximum(speed[kept], 0.0), yaw_rate)


def _refuse(path: Path, columns: dict[str, Array], bad: Array, reason: str) -> None:
    if bad.any():
        raise InputError(f"{path}: line {columns['line'][bad].min()} {reason}.")


def _doubts(radar: Entries, ego: Motion) -> list[str]:
    """Things that stand still approach at the car's own speed, which checks units and signs."""
    speed = np.interp(radar.t, ego.t, ego.speed)
    moving = radar.valid & (speed > 5.0)
    ratios = radar.v_rel[moving] / speed[moving]

    def count(ratio: float) -> int:
        return int((np.abs(ratios / ratio - 1) < 0.04).sum())

    enough = max(5 * count(-1.0), 0.05 * len(ratios), 20)
    doubts = [mistake for ratio, mistake in _MISTAKES.items() if count(ratio) > enough]
    if (hole := np.diff(ego.t).max()) > MAX_HOLE:
        doubts.append(f"ego.csv has no speed for {hole:.1f} s, which is bridged by a straight line")
    return doubts
