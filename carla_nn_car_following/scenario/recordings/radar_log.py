"""A real radar's track list, with the car's own motion: a folder with radar.csv and ego.csv."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ...config import FOOT, MAX_SPEED, SPEED_UNITS
from ...signals import Array
from ...support.errors import InputError, error_prefix, unknown
from .columns import ReadOptions, has_time, log_column, stated_time_unit, time_column_of
from .names import quoted, stated_unit
from .samples import MAX_HOLE, STANDSTILL_NOISE, read_times
from .table import decode_text, find_table, read_bytes

YAW_RATES = ("yaw_rate", "yaw_rate_gyro", "yaw_rate_can")  # the first one that has values is used
RADAR_COLUMNS = ("x", "y", "v_rel")
_COLUMN_QUANTITIES = {"x": "length", "y": "length", "v_rel": "speed", "speed": "speed"}
_COLUMN_QUANTITIES |= dict.fromkeys(YAW_RATES, "turn rate")
_AS_DIGIT = {"true": "1", "yes": "1", "false": "0", "no": "0"}
TYRE_LATERAL_ACCEL = 12.0  # m/s², more than tyres give
NOISE_SPEED = 1.0  # m/s; below it, a ratio of speeds is mostly noise
MIN_YAW_RATE = 0.05  # rad/s; a lower one may be a gyro's bias
MIN_EVIDENCE = 10  # entries, or pairs of them, that must agree before a log is refused
ROADSIDE = 2.5  # m to either side; a nearer object may be a slower lead
SAME_RATIO = 0.04  # relative tolerance, small enough to tell km/h from ft/s
_WRONG_UNIT = "v_rel seems to be in {unit}. If so, name the column 'v_rel ({unit})'"
# How much faster x changes than v_rel says, if the log has a common mistake.
_RANGE_MISTAKES = {
    **{size: _WRONG_UNIT.format(unit=unit) for unit, size in SPEED_UNITS.items()},
    1e-3: "the time seems to be in milliseconds. If so, give --time-unit ms",
    1 / FOOT: "x and y seem to be in feet. If so, name the columns 'x (ft)' and 'y (ft)'",
}
_WRONG_SIGN = "v_rel seems to be positive when closing. Change its sign"

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class RadarEntries:
    """One element for each row of radar.csv, sorted by time."""

    t: Array  # s, on the log's own clock
    x: Array  # m ahead of the radar; x, y and v_rel may be NaN where an entry is not valid
    y: Array  # m to its left
    v_rel: Array  # m/s, negative when closing
    valid: Array  # bool; all True if the log does not say


@dataclass(frozen=True, eq=False)
class EgoLog:
    """The rows of ego.csv that have a speed. The times rise, on the same clock as the radar's."""

    t: Array
    speed: Array  # m/s
    yaw_rate: Array | None  # rad/s, positive to the left


@dataclass(frozen=True, eq=False)
class RadarLog:
    name: str
    radar: RadarEntries
    ego: EgoLog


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
    options = ReadOptions(unit=unit, time_column=time_column, time_unit=time_unit)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the folder that holds radar.csv and ego.csv.")
    files = {path.name.lower(): path for path in folder.iterdir()}
    radar_path, ego_path = (files.get(name, folder / name) for name in ("radar.csv", "ego.csv"))
    with error_prefix(radar_path):
        radar = _entries(_read_file(radar_path, RADAR_COLUMNS, ("valid",), options, own_names))
        _check_ranges(radar)
    with error_prefix(ego_path):
        ego_file = _read_file(ego_path, ("speed",), YAW_RATES, options, own_names)
    speed = _speed(ego_path, ego_file, radar, options.unit)
    with error_prefix(ego_path):
        ego = _ego_motion(ego_file, speed)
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


def _own_names(columns: str) -> dict[str, str]:
    known, names = (*RADAR_COLUMNS, "valid", "speed", "yaw_rate"), {}
    for pair in filter(str.strip, re.split(r",(?=[^,=]*=)", columns)):
        name, _, own = (part.strip() for part in pair.partition("="))
        if not own:
            raise InputError(f"--log-columns needs pairs such as 'x=range,speed=v', not {pair[:60]!r}.")
        if name not in known:
            raise unknown("column in --log-columns", name, known)
        names[name] = own
    return names


@dataclass(frozen=True)
class _LogFile:
    """The rows of radar.csv or ego.csv, sorted by time."""

    lines: Array  # where each row is in the file
    columns: dict[str, Array]  # in SI units, with NaN for an empty cell
    stated_units: dict[str, float]  # their sizes in SI

    def refuse_any(self, bad: Array, reason: str) -> None:
        if bad.any():
            raise InputError(f"line {self.lines[bad].min()} {reason}.")


def _read_file(
    path: Path,
    required: Sequence[str],
    optional: Sequence[str],
    options: ReadOptions,
    own_names: dict[str, str],
) -> _LogFile:
    """An optional column without any value is left out."""
    text = decode_text(read_bytes(path))
    table = find_table(text, lambda row: len(row) > 1 and has_time(row, options.time_column))
    if table is None or not table.header_line:
        raise InputError(
            f"found no header with the columns t, {', '.join(required)}. "
            "Give other names with --time-column and --log-columns."
        )
    time = time_column_of(table, options.time_column)
    found = {
        name: at
        for name in (*required, *optional)
        for at in log_column(table.header, name, own_names.get(name))
    }
    if absent := [name for name in required if name not in found]:
        raise InputError(
            f"there is no column {absent[0]!r} among {quoted(table.header)}. "
            f"Name it with --log-columns {absent[0]}=NAME."
        )
    rows = table.rows()
    if not rows.lines:
        raise InputError("there are no rows below the header.")
    start, t = read_times(rows[time], stated_time_unit(table, time) or options.seconds_per_unit, [])
    order = np.argsort(start + t, kind="stable")
    file = _LogFile(np.array(rows.lines)[order], {"t": start + t[order]}, {})
    for name, at in found.items():
        cells = replace(rows[at], text=[_AS_DIGIT.get(cell.lower(), cell) for cell in rows[at].text])
        if unit := stated_unit(_COLUMN_QUANTITIES.get(name), cells.name, own_names.get(name, "")):
            file.stated_units[name] = unit
        values = cells.checked_numbers("is not a number. Write it like 12.5.") * (unit or 1.0)
        if name in required or not np.isnan(values).all():
            file.columns[name] = values[order]
    return file


def _entries(file: _LogFile) -> RadarEntries:
    t, x, y, v_rel = (file.columns[name] for name in ("t", *RADAR_COLUMNS))
    valid = np.nan_to_num(file.columns.get("valid", np.ones(len(t)))) != 0
    for name in RADAR_COLUMNS:
        file.refuse_any(valid & np.isnan(file.columns[name]), f"has no {name}. Fill it in, or set valid to 0")
    too_fast = f"has a v_rel over {2 * MAX_SPEED:g} m/s. State its unit, as in 'v_rel (km/h)'"
    file.refuse_any(valid & (np.abs(v_rel) > 2 * MAX_SPEED), too_fast)
    return RadarEntries(t, x, y, v_rel, valid)


def _ego_motion(file: _LogFile, speed: Array) -> EgoLog:
    columns, t = file.columns, file.columns["t"]
    file.refuse_any(speed < -STANDSTILL_NOISE, "has a negative speed. Cut out the reversing")
    remedy = "Give --speed-unit, or name the column like 'speed (km/h)'"
    file.refuse_any(speed > MAX_SPEED, f"has a speed over {MAX_SPEED:g} m/s. {remedy}")
    # A logger that writes a row for each message leaves the other signals' cells empty.
    kept = np.flatnonzero(~np.isnan(speed))
    kept = kept[np.diff(t[kept], prepend=-np.inf) > 0]
    if len(kept) < 2:
        raise InputError("it needs at least two rows with a speed, at different times.")
    yaw_rate = None
    if name := next((name for name in YAW_RATES if name in columns), None):
        known = ~np.isnan(columns[name])
        yaw_rate = np.interp(t[kept], t[known], columns[name][known])
        if np.percentile(np.abs(yaw_rate * speed[kept]), 95) > TYRE_LATERAL_ACCEL:
            raise InputError(f"no car turns so fast in rad/s. State the unit, as in '{name} (deg/s)'.")
    return EgoLog(t[kept], np.maximum(speed[kept], 0.0), yaw_rate)


def _check_ranges(radar: RadarEntries) -> None:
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
    raise InputError(f"x changes {ratio:.3g} times as fast as v_rel says: {cause}.")


def _range_rate_ratios(radar: RadarEntries) -> Array:
    """dx/dt over v_rel, for pairs of rows that look like one object. Other pairs scatter widely."""
    moving = radar.valid & (np.abs(radar.v_rel) > NOISE_SPEED)
    t, x, y, v_rel = radar.t[moving], radar.x[moving], radar.y[moving], radar.v_rel[moving]
    first, later = _pairs(len(t))
    dt, dx = t[later] - t[first], x[later] - x[first]
    alike = (np.abs(y[later] - y[first]) < 0.3) & (np.abs(v_rel[later] / v_rel[first] - 1) < SAME_RATIO)
    pairs = alike & (dt > 0) & (np.abs(dx) > 1.0)  # m, well over the noise of a range
    return dx[pairs] / dt[pairs] / v_rel[first][pairs]


def _pairs(rows: int) -> tuple[Array, Array]:
    """Up to 2,000 rows, each with the 200 after it. It counts rows, since the time's unit may be wrong."""
    first = np.repeat(np.arange(0, rows, rows // 2000 + 1), 200)
    later = first + 1 + np.arange(len(first)) % 200
    return first[later < rows], later[later < rows]


def _check_turns(path: Path, radar: RadarEntries, ego: EgoLog) -> None:
    """In a turn, a stationary object drifts sideways at the yaw rate times x. That checks the rate's unit."""
    if ego.yaw_rate is None:
        return
    own = np.interp(radar.t, ego.t, ego.speed)
    stationary = radar.valid & (own > NOISE_SPEED) & (np.abs(radar.v_rel + own) < 2 * SAME_RATIO * own)
    t, x, y, v_rel = (each[stationary] for each in (radar.t, radar.x, radar.y, radar.v_rel))
    first, later = _pairs(len(t))
    dt, dy = t[later] - t[first], y[later] - y[first]
    heading = np.interp(t, ego.t, np.cumsum(ego.yaw_rate * np.diff(ego.t, prepend=ego.t[0])))
    turn = heading[later] - heading[first]
    drift = -turn * (x[first] + x[later]) / 2
    same_object = (np.abs(x[later] - x[first] - v_rel[first] * dt) < 0.5) & (dt < 2.0)
    informative = same_object & (np.abs(drift) > 1.0) & (np.abs(turn) > MIN_YAW_RATE * dt)
    in_radians, in_degrees = (
        (np.abs(dy - each) < 0.3)[informative].sum() for each in (drift, np.radians(drift))
    )
    if in_degrees >= max(MIN_EVIDENCE, 5 * in_radians):
        raise InputError(
            f"{path}: stationary objects show that the car turns far less than its yaw rate says. "
            "If that is in degrees, name the column like 'yaw_rate (deg/s)'."
        )


def _speed(path: Path, file: _LogFile, radar: RadarEntries, given: str | None) -> Array:
    """The car's speed in m/s. Stationary objects approach at that speed, which checks its unit."""
    stated = file.stated_units.get("speed")
    t, written = file.columns["t"], file.columns["speed"] / (stated or 1.0)
    size, known = stated or SPEED_UNITS[given or "m/s"], ~np.isnan(written)
    if not known.any():
        return written
    own = np.interp(radar.t, t[known], written[known])
    beside = radar.valid & (np.abs(radar.y) > ROADSIDE) & (np.abs(radar.v_rel) > NOISE_SPEED) & (own > 0)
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
    conflict = f"{path}: by the objects at the roadside, the speed is in {shown}, not {read_in}"
    if shown == "m/s" and not given:  # the format's own unit, so only the column's name is wrong
        log.warning(
            "%s. It is read in m/s. If those are moving vehicles, give --speed-unit %s.", conflict, read_in
        )
        return written
    if given not in (shown, read_in):
        raise InputError(
            f"{conflict}. Give --speed-unit {shown}, or --speed-unit {read_in} if those are moving vehicles."
        )
    if given == read_in:
        log.warning("%s. They are taken to be moving vehicles, as --speed-unit says.", conflict)
    return written * SPEED_UNITS[given]


def _near(ratios: Array, ratio: float) -> Array:
    return np.abs(ratios / ratio - 1) < SAME_RATIO
