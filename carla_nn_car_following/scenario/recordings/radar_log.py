"""A real radar's track list, with the car's own motion: a folder with radar.csv and ego.csv."""

import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ...signals import Array
from ...support.errors import InputError, unknown
from .columns import Wanted
from .numeric import Numeric, read_numeric
from .samples import MAX_HOLE, MAX_SPEED, STANDSTILL_NOISE
from .units import FOOT, SPEED_UNITS

YAW_RATES = ("yaw_rate", "yaw_rate_gyro", "yaw_rate_can")  # the first one that has values is used
RADAR_COLUMNS, RADAR_EXTRAS = ("x", "y", "v_rel"), ("valid", "new_track", "slot", "frame", "counter")
MAX_LATERAL_ACCEL = 12.0  # m/s², more than tyres give
MIN_SPEED = 1.0  # m/s; below it, noise swamps a ratio of speeds
MIN_YAW_RATE = 0.05  # rad/s; a lower one may be a gyro's bias
MIN_EVIDENCE = 10  # entries, or pairs of them, that must agree before a log is refused
ROADSIDE = 2.5  # m to either side; a nearer object may be a slower lead
SAME_RATIO = 0.04  # relative tolerance, small enough to tell km/h from ft/s
# How much faster x changes than v_rel says, if the log has a common mistake.
_RANGE_MISTAKES = {
    **{
        size: f"v_rel seems to be in {unit}. If so, name the column 'v_rel ({unit})'"
        for unit, size in SPEED_UNITS.items()
    },
    1e-3: "the time seems to be in milliseconds. If so, give --time-unit ms",
    1 / FOOT: "x and y seem to be in feet. If so, name the columns 'x (ft)' and 'y (ft)'",
}
_WRONG_SIGN = "v_rel seems to be positive when closing. Change its sign"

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


def read_radar_log(
    folder: Path | str,
    columns: str = "",
    unit: str | None = None,
    *,
    time_column: str | None = None,
    time_unit: str | None = None,
) -> RadarLog:
    """`columns` has the log's own names, as in 'x=range,speed=v (mph)'. `unit` is that of the car's speed."""
    folder, own_names = Path(folder), _own_names(columns)
    wanted = Wanted.checked(None, unit, time_column, None, time_unit)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds radar.csv and ego.csv.")
    files = {path.name.lower(): path for path in folder.iterdir()}
    radar_path, ego_path = (files.get(name, folder / name) for name in ("radar.csv", "ego.csv"))
    radar = _entries(
        radar_path, read_numeric(radar_path, RADAR_COLUMNS, RADAR_EXTRAS, wanted, own_names).columns
    )
    _check_ranges(radar_path, radar)
    table = read_numeric(ego_path, ("speed",), YAW_RATES, wanted, own_names)
    ego = _motion(ego_path, table.columns | {"speed": _speed(ego_path, table, radar, wanted.unit)})
    covered = (radar.t >= ego.t[0] - MAX_HOLE) & (radar.t <= ego.t[-1] + MAX_HOLE)
    if not covered.all():
        raise InputError(
            f"{folder}: radar.csv runs from {radar.t[0]:.1f} to {radar.t[-1]:.1f} s, but ego.csv from "
            f"{ego.t[0]:.1f} to {ego.t[-1]:.1f} s. Put both on one clock, or cut radar.csv."
        )
    holes = (np.diff(ego.t) > MAX_HOLE + 1e-6) & (ego.t[1:] > radar.t[0]) & (ego.t[:-1] < radar.t[-1])
    if holes.any():
        at = holes.argmax()
        raise InputError(
            f"{ego_path}: there is no speed from {ego.t[at]:.1f} to {ego.t[at + 1]:.1f} s. Holes up to "
            f"{MAX_HOLE:g} s are bridged: cut the log there. If the time is not in s, give --time-unit."
        )
    if ego.yaw_rate is None:
        log.warning("%s has no yaw rate, so the car is taken to drive straight.", ego_path)
    _check_turns(ego_path, radar, ego)
    return RadarLog(folder.resolve().name, radar, ego)


def _own_names(columns: str) -> Mapping[str, str]:
    known, names = (*RADAR_COLUMNS, "valid", "speed", "yaw_rate"), {}
    for pair in filter(str.strip, re.split(r",(?=[^,=]*=)", columns)):
        name, _, own = (part.strip() for part in pair.partition("="))
        if not own:
            raise InputError(f"--log-columns needs pairs such as 'x=range,speed=v', not {pair[:60]!r}.")
        if name not in known:
            raise unknown("column in --log-columns", name, known)
        names[name] = own
    return names


def _entries(path: Path, columns: dict[str, Array]) -> Entries:
    valid = np.nan_to_num(columns.get("valid", np.ones(len(columns["t"])))) != 0
    for name in ("x", "y", "v_rel"):
        _refuse(
            path, columns, valid & np.isnan(columns[name]), f"has no {name}. Fill it in, or set valid to 0"
        )
    too_fast = valid & (np.abs(columns["v_rel"]) > 2 * MAX_SPEED)
    _refuse(
        path,
        columns,
        too_fast,
        f"has a v_rel over {2 * MAX_SPEED:g} m/s. State its unit, as in 'v_rel (km/h)'",
    )
    return Entries(
        **{name: columns[name] for name in ("t", "x", "y", "v_rel")},
        valid=valid,
        new_track=np.nan_to_num(columns["new_track"]) != 0 if "new_track" in columns else None,
        slot=columns.get("slot"),
        frame=columns.get("frame", columns.get("counter")),
    )


def _motion(path: Path, columns: dict[str, Array]) -> Motion:
    t, speed = columns["t"], columns["speed"]
    _refuse(path, columns, speed < -STANDSTILL_NOISE, "has a negative speed. Cut out the reversing")
    too_fast = (
        f"has a speed over {MAX_SPEED:g} m/s. Give --speed-unit, or name the column like 'speed (km/h)'"
    )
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


def _check_ranges(path: Path, radar: Entries) -> None:
    """An object's x changes at its v_rel. That checks the sign of v_rel, and the units of all three."""
    ratios = _range_rate_ratios(radar)
    if len(ratios) < MIN_EVIDENCE:
        return
    candidates = np.sort(ratios)[:: len(ratios) // 200 + 1]
    usual = max(candidates, key=lambda ratio: _near(ratios, ratio).sum())
    support = _near(ratios, usual)
    if 0.8 < usual < 1.25 or support.sum() < max(MIN_EVIDENCE, 0.1 * len(ratios), 5 * _near(ratios, 1).sum()):
        return
    ratio = float(np.median(ratios[support]))
    causes = (cause for size, cause in _RANGE_MISTAKES.items() if abs(ratio / size - 1) < SAME_RATIO)
    cause = _WRONG_SIGN if ratio < 0 else next(causes, "check the units of t, x and v_rel, and state them")
    raise InputError(f"{path}: x changes {ratio:.3g} times as fast as v_rel says: {cause}.")


def _range_rate_ratios(radar: Entries) -> Array:
    """dx/dt over v_rel, for pairs of rows that look like one object. Other pairs scatter widely."""
    moving = radar.valid & (np.abs(radar.v_rel) > MIN_SPEED)
    t, x, y, v_rel = radar.t[moving], radar.x[moving], radar.y[moving], radar.v_rel[moving]
    first, later = _pairs(len(t))
    dt, dx = t[later] - t[first], x[later] - x[first]
    alike = (np.abs(y[later] - y[first]) < 0.3) & (np.abs(v_rel[later] / v_rel[first] - 1) < SAME_RATIO)
    pairs = alike & (dt > 0) & (np.abs(dx) > 1.0)  # m, well over the noise of a range
    return dx[pairs] / dt[pairs] / v_rel[first][pairs]


def _pairs(rows: int) -> tuple[Array, Array]:
    """Up to 2,000 rows, each with the 200 after it. A span of rows does not depend on the time's unit."""
    first = np.repeat(np.arange(0, rows, rows // 2000 + 1), 200)
    later = first + 1 + np.arange(len(first)) % 200
    return first[later < rows], later[later < rows]


def _check_turns(path: Path, radar: Entries, ego: Motion) -> None:
    """In a turn, a stationary object drifts sideways at the yaw rate times x. That checks the rate's unit."""
    if ego.yaw_rate is None:
        return
    own = np.interp(radar.t, ego.t, ego.speed)
    stationary = radar.valid & (own > MIN_SPEED) & (np.abs(radar.v_rel + own) < 2 * SAME_RATIO * own)
    t, x, y, v_rel = (each[stationary] for each in (radar.t, radar.x, radar.y, radar.v_rel))
    first, later = _pairs(len(t))
    dt, dy = t[later] - t[first], y[later] - y[first]
    heading = np.interp(t, ego.t, np.cumsum(ego.yaw_rate * np.diff(ego.t, prepend=ego.t[0])))
    turn = heading[later] - heading[first]
    drift = -turn * (x[first] + x[later]) / 2
    same_object = (np.abs(x[later] - x[first] - v_rel[first] * dt) < 0.5) & (dt < 2.0)
    telling = same_object & (np.abs(drift) > 1.0) & (np.abs(turn) > MIN_YAW_RATE * dt)
    in_radians, in_degrees = ((np.abs(dy - each) < 0.3)[telling].sum() for each in (drift, np.radians(drift)))
    if in_degrees >= max(MIN_EVIDENCE, 5 * in_radians):
        raise InputError(
            f"{path}: stationary objects show that the car turns far less than its yaw rate says. "
            "If that is in degrees, name the column like 'yaw_rate (deg/s)'."
        )


def _speed(path: Path, table: Numeric, radar: Entries, given: str | None) -> Array:
    """The car's speed in m/s. Stationary objects approach at that speed, which checks its unit."""
    stated = table.stated_units.get("speed")
    t, written = table.columns["t"], table.columns["speed"] / (stated or 1.0)
    size, known = stated or SPEED_UNITS[given or "m/s"], ~np.isnan(written)
    if not known.any():
        return written
    own = np.interp(radar.t, t[known], written[known])
    beside = radar.valid & (np.abs(radar.y) > ROADSIDE) & (np.abs(radar.v_rel) > MIN_SPEED) & (own > 0)
    ratios = -radar.v_rel[beside] / own[beside]
    enough = max(MIN_EVIDENCE, 0.1 * len(ratios), 5 * _near(ratios, size).sum())
    shown = max(SPEED_UNITS, key=lambda unit: _near(ratios, SPEED_UNITS[unit]).sum())
    if _near(ratios, -size).sum() >= enough:
        raise InputError(f"{path.parent}: the roadside moves away at the car's speed: {_WRONG_SIGN}.")
    if _near(ratios, SPEED_UNITS[shown]).sum() < enough:
        if given and SPEED_UNITS[given] != size:
            log.warning("%s: ignored --speed-unit %s, since the header states another unit.", path, given)
        return written * size
    read_in = next(unit for unit, each in SPEED_UNITS.items() if each == size)
    clash = f"{path}: by the objects at the roadside, the speed is in {shown}, not {read_in}"
    if shown == "m/s" and not given:  # the format's own unit, so only the column's name is wrong
        log.warning(
            "%s. It is read in m/s. If those are moving vehicles, give --speed-unit %s.", clash, read_in
        )
        return written
    if given not in (shown, read_in):
        raise InputError(
            f"{clash}. Give --speed-unit {shown}, or --speed-unit {read_in} if those are moving vehicles."
        )
    if given == read_in:
        log.warning("%s. They are taken to be moving vehicles, as --speed-unit says.", clash)
    return written * SPEED_UNITS[given]


def _near(ratios: Array, ratio: float) -> Array:
    return np.abs(ratios / ratio - 1) < SAME_RATIO
