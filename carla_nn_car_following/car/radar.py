"""The radars' data sheets: what the simulators build, and all that the car may know of its radar."""

from __future__ import annotations

import logging
import math
from collections.abc import Iterator
from dataclasses import MISSING, dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from ..config import Params
from ..signals import Array, RadarFrame
from ..support.declared import build, declare
from ..support.errors import InputError, error_prefix
from ..support.files import read_yaml
from .vehicle import EGO_LENGTH, EGO_WIDTH

log = logging.getLogger(__name__)

MAX_BEAMS = 3
CAR_REAR = 0.3, 1.4  # m above the road: the part of a low car that a beam must meet
STANDING_CLEARANCE = 0.75  # m behind a lead at rest, with the default d0
BODY_MARGIN = 0.05  # m around our own body, so that a return from its very surface counts as ours
RANGE_TO_GAP = 3.6  # m: gap minus radar range behind the standard lead, from the standard mount


@dataclass(frozen=True)
class Mount:
    """Where the radar sits on the car. It unpacks as x, y, z."""

    x: float = declare(2.0, "ahead of the car's middle", "m", (-2.5, 3))
    y: float = declare(0.0, "left of the car's middle", "m", (-1.2, 1.2))
    z: float = declare(1.2, "above the road", "m", (0.1, 4))

    def __iter__(self) -> Iterator[float]:
        return iter((self.x, self.y, self.z))

    @property
    def ahead_of_standard(self) -> float:
        """Add this to a range to get the range from the standard mount, which nets and datasets use."""
        return self.x - Mount.x

    def at_pitch(self, cos_pitch: Array, sin_pitch: Array) -> tuple[Array, Array]:
        """Its x and z in the level frame of `Observation.lane`."""
        return self.x * cos_pitch - self.z * sin_pitch, self.x * sin_pitch + self.z * cos_pitch


@dataclass(frozen=True)
class Beam:
    fov: float = declare(MISSING, "full width of the cone, in degrees", "°", (2, 150))
    vertical_fov: float = declare(MISSING, "full height of the cone, in degrees", "°", (0.5, 40))
    range: float = declare(MISSING, "reach along the axis, in m", "m", (10, 300))
    azimuth_noise: float = declare(0.0, "standard deviation", "°", (0, 5))
    points_per_second: int = declare(1500, "rays cast in a second", "", (100, 20_000))
    rays: int = 0  # in one tick; `radar_of` fills it in


@dataclass(frozen=True)
class Radar:
    """A frame has the columns of each beam's rays in turn, then those of the ghosts."""

    beams: tuple[Beam, ...] = ()
    mount: Mount = Mount()
    range_noise: float = declare(0.0, "standard deviation", "m", (0, 3))
    doppler_noise: float = declare(0.0, "standard deviation", "m/s", (0, 3))
    elevation_noise: float = declare(0.0, "standard deviation", "°", (0, 10))
    has_elevation: bool = declare(True, "if false, every return has an altitude of 0")
    lost_share: float = declare(0.0, "share of the returns that are lost", "", (0, 0.95))
    ghost_rate: float = declare(0.0, "false returns in a frame, on average", "", (0, 20))
    delay: float = declare(0.0, "age of a frame when it arrives, rounded to ticks", "s", (0, 0.5))
    yaw_error: float = declare(0.0, "the mounting is off by up to this, either way", "°", (0, 5))
    pitch_error: float = declare(0.0, "likewise, up or down", "°", (0, 5))
    dive: float | None = declare(None, "the body's pitch; auto: 1° at full braking", "° per m/s²", (0, 1))
    aligns_itself: bool = declare(False, "if true, the tracker leaves its azimuths as they are")

    @property
    def reach(self) -> float:
        return max(beam.range for beam in self.beams)

    @property
    def ray_columns(self) -> int:
        return sum(beam.rays for beam in self.beams)

    @property
    def ghost_columns(self) -> int:
        return math.ceil(self.ghost_rate)

    @property
    def columns(self) -> int:
        return self.ray_columns + self.ghost_columns

    @property
    def edge_of_view(self) -> float:
        """The azimuth beyond which part of an object may lie outside every beam."""
        return 0.7 * math.radians(max(beam.fov for beam in self.beams) / 2)

    @property
    def blind_within(self) -> float:
        """The clearance under which every beam passes above or below a car ahead."""
        off = max(self.mount.z - CAR_REAR[1], CAR_REAR[0] - self.mount.z)
        steepest = math.tan(math.radians(max(beam.vertical_fov for beam in self.beams) / 2))
        return max(max(off, 0.0) / steepest - (EGO_LENGTH / 2 - self.mount.x), 0.0)

    def column_azimuth_noise(self) -> Array:
        """Standard deviation in radians, for each column of a frame."""
        noise = [beam.azimuth_noise for beam in self.beams]
        counts = [beam.rays for beam in self.beams]
        return np.radians(np.repeat([*noise, max(noise)], [*counts, self.ghost_columns])).astype(np.float32)


def without_own_body(frame: RadarFrame, mount: Mount) -> RadarFrame:
    """Drops the returns within our own outline. Height does not count, since a radar may measure none."""
    half_length, half_width = EGO_LENGTH / 2 + BODY_MARGIN, EGO_WIDTH / 2 + BODY_MARGIN
    farthest = math.hypot(half_length + abs(mount.x), half_width + abs(mount.y), mount.z)
    if not (near := frame.valid & (frame.depth < farthest)).any():
        return frame
    level, azimuth = frame.depth[near] * np.cos(frame.altitude[near]), frame.azimuth[near]
    x, y = mount.x + level * np.cos(azimuth), mount.y + level * np.sin(azimuth)
    valid = frame.valid.copy()
    valid[near] = (np.abs(x) > half_length) | (np.abs(y) > half_width)
    return replace(frame, valid=valid)


def radar_of(params: Params) -> Radar:
    """The data sheet that `params.radar` names, at the place that the user gave, in ticks of `params.dt`."""
    return _fitted(_sheet(params), params.dt, params.radar_x, params.radar_z)


def _sheet(params: Params) -> Radar:
    height = params.radar_vertical_fov
    if params.radar == "standard":
        return Radar((Beam(params.radar_fov, height, params.radar_range),))
    if params.radar not in ("automotive", "production"):
        path = Path(params.radar).absolute()
        return _read_sheet(path, path.stat().st_mtime_ns if path.is_file() else 0)
    radar = Radar(
        (Beam(18.0, height, 200.0, azimuth_noise=0.2), Beam(90.0, height, 60.0, azimuth_noise=0.5)),
        range_noise=0.25,
        doppler_noise=0.12,
        lost_share=0.1,
        ghost_rate=0.5,
        delay=params.dt,
    )
    if params.radar == "production":
        return replace(radar, elevation_noise=0.5, yaw_error=1.0, pitch_error=0.5, dive=0.29)
    return radar


def warn_of_blind_zone(radar: Radar) -> None:
    if radar.blind_within > STANDING_CLEARANCE:
        log.warning(
            "The radar has a blind zone: from a height of %g m it misses a car that is less than %.1f m "
            "ahead of the bumper. Mount it between %g and %g m, or give it a larger vertical_fov.",
            radar.mount.z,
            radar.blind_within,
            *CAR_REAR,
        )


@lru_cache(maxsize=16)
def _fitted(radar: Radar, dt: float, x: float | None, z: float | None) -> Radar:
    mount = Mount(radar.mount.x if x is None else x, radar.mount.y, radar.mount.z if z is None else z)
    beams = tuple(replace(beam, rays=int(beam.points_per_second * dt + 1e-6)) for beam in radar.beams)
    return replace(radar, beams=beams, mount=mount, delay=int(radar.delay / dt + 0.5 + 1e-6) * dt)


@lru_cache(maxsize=16)
def _read_sheet(path: Path, changed_at: int) -> Radar:
    """`changed_at` makes the cache read an edited file again."""
    document = read_yaml(path)
    with error_prefix(path):
        radar = build(Radar, document, beams=_beams, mount=lambda place: build(Mount, place))
        if not radar.beams:
            raise InputError("'beams' is missing, such as [{fov: 30, vertical_fov: 4, range: 100}].")
    return radar


def _beams(listed: object) -> tuple[Beam, ...]:
    if not isinstance(listed, list) or not 1 <= len(listed) <= MAX_BEAMS:
        raise InputError(f"'beams' must be a list of 1 to {MAX_BEAMS} beams, each starting with '- '.")
    beams = []
    for number, beam in enumerate(listed, 1):
        with error_prefix(f"beam {number}"):
            beams.append(build(Beam, beam))
    return tuple(beams)
