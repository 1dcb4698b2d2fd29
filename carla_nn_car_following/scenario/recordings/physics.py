"""What a recording's other columns, and the limits of a car, say about its speeds."""

import numpy as np

from ...signals import Array

EARTH_RADIUS = 6_371_000.0  # m
WINDOW = 1.0  # s over which positions are differenced: shorter, and their noise would count as speed
MIN_SAMPLES = 5
STEADY = 0.15  # spread of a ratio's middle half, as a share of it, up to which two columns tell one story
MAX_ACCEL, MAX_DECEL, SUSTAINED = 10.0, 12.0, 2.0  # m/s², m/s², s: no road car keeps these up for so long


def on_the_globe(latitude: Array, longitude: Array) -> Array:
    """(N, 3) in m, from degrees."""
    north, east = np.radians(latitude), np.radians(longitude)
    axes = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    no_fix = (latitude == 0) & (longitude == 0)
    return np.where(no_fix[:, None], np.nan, EARTH_RADIUS * np.column_stack(axes))


def speed_from(t: Array, places: Array) -> Array:
    """The speed at each row that has a place. `places` is (N, axes)."""
    known = ~np.isnan(places).any(axis=1)
    if not known.any():
        return np.full(len(t), np.nan)
    # A log that is faster than its receiver repeats each fix. One that is held for longer is a stop.
    times, places = t[known], places[known]
    moved = np.append(True, np.diff(places, axis=0).any(axis=1))
    arrivals = np.append(times[moved], np.inf)
    fresh = moved | (np.diff(arrivals)[np.cumsum(moved) - 1] > 1.5 * WINDOW)
    times, places = times[fresh], places[fresh]
    middle = np.clip(t, times[0], times[-1])
    start, end = (np.clip(middle + shift, times[0], times[-1]) for shift in (-WINDOW / 2, WINDOW / 2))
    way = [np.interp(end, times, axis) - np.interp(start, times, axis) for axis in places.T]
    return np.where(known, np.linalg.norm(way, axis=0) / np.maximum(end - start, 1e-9), np.nan)


def acceleration_from(t: Array, speed: Array) -> Array:
    known = ~np.isnan(speed)
    later, earlier = (
        np.interp(t + shift, t[known], speed[known], np.nan, np.nan) for shift in (WINDOW / 2, -WINDOW / 2)
    )
    return (later - earlier) / WINDOW


def steady_ratio(measured: Array, written: Array) -> float | None:
    """measured / written, if that is much the same wherever the written value is large."""
    both = ~np.isnan(measured + written) & (written != 0)
    if both.sum() < MIN_SAMPLES:
        return None
    measured, written = measured[both], written[both]
    large = np.abs(written) >= 0.4 * np.percentile(np.abs(written), 95)
    low, middle, high = np.percentile(measured[large] / written[large], [25, 50, 75])
    return float(middle) if middle > 0 and high - low <= STEADY * middle else None


def agree(one: Array, other: Array) -> bool:
    """Whether two speeds in m/s differ by no more than two instruments in one car do."""
    both = ~np.isnan(one + other)
    if both.sum() < MIN_SAMPLES:
        return False
    apart = np.abs(one - other)[both]
    return bool(apart.mean() <= 0.1 + 0.02 * one[both].mean() and np.percentile(apart, 95) <= 1.0)


def is_drivable(t: Array, speed: Array) -> bool:
    """Whether the mean acceleration is within a car's. Medians over 0.1 s keep noise and glitches out."""
    grid = np.arange(t[0], t[-1], 0.01)
    if len(grid) < 20:
        return True
    smooth = np.median(np.interp(grid[: len(grid) // 10 * 10], t, speed).reshape(-1, 10), axis=1)
    return bool(np.abs(np.diff(smooth)).mean() / 0.1 <= MAX_DECEL)


def impossible_rate(t: Array, speed: Array) -> float | None:
    """The hardest acceleration or braking, in m/s², that these speeds keep up and no car can."""
    known, step = ~np.isnan(speed), SUSTAINED / 4
    rates = np.diff(np.interp(np.arange(0, t[-1] + 1e-6, step), t[known], speed[known])) / step
    if len(rates) < 4:
        return None
    spells = np.lib.stride_tricks.sliding_window_view(rates, 4)
    accel, decel = spells.min(axis=1).max(), -spells.max(axis=1).min()
    return float(max(accel, decel)) if accel > MAX_ACCEL or decel > MAX_DECEL else None
