"""Animated GIFs of a run: the view from above beside the curves, and CARLA's dashcam with the returns."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image, ImageColor, ImageDraw

from ..backends.camera import Camera
from ..car.radar import Mount
from ..car.vehicle import EGO_LENGTH, EGO_WIDTH
from ..control.supervisor import REASONS
from ..driving.episode import Tick
from ..driving.recording import Trace
from ..evaluation.runs import Run
from ..scenario.model import BODY_SIZES
from ..signals import Array
from ..support.files import replacing
from . import MARK
from .fonts import plain_text
from .plots import ORANGE, draw_curves
from .replay import FRAME_TIME, VIEW_BEHIND, Frame, RoadLayout, road_layout, spaced_frames, view_lengths

_WIDTH, _HEIGHT = 900, 480
_BOX = (16, 44, 236, 400)  # left, top, right and bottom of the replay, in pixels
MAX_GIF_FRAMES = 300  # a longer run is sped up
MAX_DASHCAM_FRAMES = 600  # a longer drive becomes a time-lapse
SCREEN = Camera(width=768, height=384)  # the camera's view, but smaller
RETURN_COLOUR, LEAD_COLOUR = (0, 255, 255), (255, 230, 0)  # in the dashcam
_FRAME_MS = round(1000 * FRAME_TIME)
_ZOOM = 3  # the replay is drawn this much larger and then shrunk, which smooths its edges
_VERGE, _ROAD, _RAIL, _OTHER, _RETURN = "#232a33", "#3a434f", "#8793a1", "#aab3bd", "#7fe3ff"
_EGO_BLUE, _ESTIMATE = "#3d9be0", "#ffffff"
_DASH = 12.0  # m from one lane marking to the next
_OCTREE: Any = 2  # Pillow 9.0, as in Ubuntu 22.04, has no enums for these two
_NO_DITHER: Any = 0


def write_gif(path: Path, run: Run, title: str) -> None:
    """The run must have its trace and its frames."""
    duration = float(run.trace["t"][-1])
    frames = spaced_frames(run.frames, min(MAX_GIF_FRAMES, round(duration / FRAME_TIME) + 1))
    speed_up = duration / (MAX_GIF_FRAMES * FRAME_TIME)
    note = f", {speed_up:.1f}x" if speed_up > 1.05 else ""
    backdrop, axes = _backdrop(run.trace, f"{title} ({run.result['backend']}{note})")
    layout = road_layout(run)
    views = view_lengths(frames, run.trace["t"], run.trace["gap_true"])

    def picture(index: int) -> Image.Image:
        frame, image = frames[index], backdrop.copy()
        image.paste(_TopView(views[index]).drawn(frame, layout), _BOX[:2])
        draw = ImageDraw.Draw(image)
        x = axes[0].transData.transform((frame.t, 0))[0]
        draw.line([x, _HEIGHT - axes[0].bbox.y1, x, _HEIGHT - axes[-1].bbox.y0], "black")
        draw.text((_BOX[0] + 6, _BOX[1] + 4), _caption(run.trace, frame), "white")
        return image

    # One palette for all frames, so that only what moves is stored.
    samples = [picture(index).crop(_BOX) for index in (0, len(frames) // 2, -1)]
    palette = Image.fromarray(np.hstack([*map(_padded, (*samples, backdrop))])).quantize(96, _OCTREE)
    pictures = (picture(index).quantize(palette=palette, dither=_NO_DITHER) for index in range(len(frames)))
    _save_gif(path, pictures, [_FRAME_MS] * (len(frames) - 1) + [1500])


def _save_gif(path: Path, pictures: Iterator[Image.Image], milliseconds: int | list[int]) -> None:
    with replacing(path) as scratch:
        next(pictures).save(
            scratch, "GIF", save_all=True, append_images=pictures, duration=milliseconds, loop=0, comment=MARK
        )


def _padded(image: Image.Image) -> Array:
    return np.pad(np.asarray(image), ((0, _HEIGHT - image.height), (0, 0), (0, 0)), "edge")


def _caption(trace: Trace, frame: Frame) -> str:
    tick = np.searchsorted(trace["t"], frame.t)
    rule = REASONS[trace["reason"][tick]]
    event = "COLLISION" if trace["collision"][tick] else f"supervisor: {rule}" if rule else ""
    request = "TAKE OVER" if trace["takeover"][tick] else ""
    return f"{frame.t:.1f} s\n{trace['v_ego'][tick]:.1f} m/s\n{event}\n{request}"


def _backdrop(trace: Trace, title: str) -> tuple[Image.Image, list[Axes]]:
    figure = Figure(figsize=(_WIDTH / 80, _HEIGHT / 80), dpi=80)
    figure.subplots_adjust(left=0.335, right=0.81, top=1 - _BOX[1] / _HEIGHT, bottom=0.09, hspace=0.12)
    axes = list(figure.subplots(3, sharex=True))
    draw_curves(axes, trace)
    figure.text(_BOX[0] / _WIDTH, 0.945, fontsize=14, **plain_text(title))
    keys = {"ego": (_EGO_BLUE, "s"), "lead": (ORANGE, "s"), "radar": (_RETURN, "o")}
    if trace["estimated"].any():
        keys["estimate"] = _ESTIMATE, "_"
    marks = [
        Line2D([], [], color=colour, marker=shape, ls="", mew=2, ms=7) for colour, shape in keys.values()
    ]
    box = _BOX[0] / _WIDTH, 0.07, (_BOX[2] - _BOX[0]) / _WIDTH, 0.1
    place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": box, "mode": "expand", "borderaxespad": 0}
    colours: dict[str, Any] = {"facecolor": _VERGE, "edgecolor": _VERGE, "labelcolor": "white"}
    figure.legend(marks, keys, ncol=2, framealpha=1, fancybox=False, **place, **colours)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"), axes


class _TopView:
    """The road from above, with the ego heading up. Points are complex: ahead + 1j * left."""

    def __init__(self, view_length: float) -> None:
        self._size = _BOX[2] - _BOX[0], _BOX[3] - _BOX[1]
        self._image = Image.new("RGB", (_ZOOM * self._size[0], _ZOOM * self._size[1]), _VERGE)
        self._draw, self._scale = ImageDraw.Draw(self._image), self._image.height / view_length

    def drawn(self, frame: Frame, layout: RoadLayout) -> Image.Image:
        self._road(frame, layout)
        for number, x, y, yaw, length, width, _ in frame.cars:
            self._car(x + 1j * y, yaw, length, width, ORANGE if number == frame.lead else _OTHER)
        self._car(0, 0, EGO_LENGTH, EGO_WIDTH, _EGO_BLUE)
        for x, y in self._pixels((frame.returns + layout.mount) @ [1, 1j]):
            self._draw.ellipse([x - 4, y - 4, x + 4, y + 4], _RETURN)
        if frame.estimate is not None:
            x, y, yaw = frame.estimate
            bracket = np.array([1 + 1.5j, 1.5j, -1.5j, 1 - 1.5j])
            self._line(x + 1j * y + np.exp(1j * yaw) * bracket, _ESTIMATE, 2)
        return self._image.reduce(_ZOOM)

    def _road(self, frame: Frame, layout: RoadLayout) -> None:
        lane = frame.lane @ [1, 1j]
        left = 1j * np.exp(1j * np.angle(np.gradient(lane)))
        sides = [lane + edge * left for edge in layout.edges]
        self._draw.polygon(self._pixels(np.append(sides[0], sides[1][::-1])), _ROAD)
        for half_angle, reach in layout.beams:
            rim = reach * np.exp(1j * np.linspace(-half_angle, half_angle, 16))
            fan = complex(*layout.mount) + np.append(0, rim)
            ImageDraw.Draw(self._image, "RGBA").polygon(self._pixels(fan), (*ImageColor.getrgb(_RETURN), 24))
        for side in sides:
            self._line(side, _OTHER, 1)
        for offset in layout.rails:
            self._line(lane + offset * left, _RAIL, 2)
        stations = lane[0].real + np.append(0, np.cumsum(np.abs(np.diff(lane))))
        for start in np.arange(-3 * _DASH - frame.travelled % _DASH, stations[-1], _DASH):
            for offset in layout.dashed:
                self._line(np.interp([start, start + _DASH / 3], stations, lane + offset * left), _OTHER, 1)

    def _car(self, middle: complex, yaw: float, length: float, width: float, colour: str) -> None:
        length, width = (max(side, 4 * _ZOOM / self._scale) for side in (length, width))  # a pedestrian too
        outline = np.array([(0.5, 0.3), (0.42, 0.5), (-0.5, 0.5), (-0.5, -0.5), (0.42, -0.5), (0.5, -0.3)])
        self._draw.polygon(self._pixels(middle + np.exp(1j * yaw) * (outline @ [length, 1j * width])), colour)

    def _line(self, points: Array, colour: str, width: int) -> None:
        self._draw.line(self._pixels(points), colour, _ZOOM * width, joint="curve")

    def _pixels(self, points: Array) -> list[tuple[float, float]]:
        across = self._image.width / 2 - points.imag * self._scale
        down = self._image.height * (1 - VIEW_BEHIND) - points.real * self._scale
        return list(zip(across.tolist(), down.tolist(), strict=True))


class Dashcam:
    """Records the camera pictures of a CARLA run. Give it every tick; it skips those without a picture."""

    def __init__(self, mount: Mount) -> None:
        self._mount = mount
        self._frames: list[io.BytesIO] = []
        self._spacing = FRAME_TIME

    def add(self, tick: Tick) -> None:
        if "camera" not in tick.observation.sensors or tick.t < len(self._frames) * self._spacing - 1e-6:
            return
        self._frames.append(io.BytesIO())
        annotated(tick, self._mount).save(self._frames[-1], "JPEG", quality=90, subsampling=0)
        if len(self._frames) > MAX_DASHCAM_FRAMES:
            self._frames, self._spacing = self._frames[::2], 2 * self._spacing

    def save(self, path: Path) -> bool:
        """Returns whether there was anything to write."""
        if self._frames:
            _save_gif(path, (Image.open(each).quantize(method=_OCTREE) for each in self._frames), _FRAME_MS)
        return bool(self._frames)


def annotated(tick: Tick, mount: Mount) -> Image.Image:
    """The camera picture, with the radar's returns and a box around the tracked lead."""
    now, tracks, command = tick.observation, tick.decision.tracks, tick.decision.command
    image = Image.fromarray(now.sensors["camera"][0]).resize((SCREEN.width, SCREEN.height))
    draw = ImageDraw.Draw(image)
    if radar := now.radar:
        points = _from_radar(mount, radar.depth, radar.azimuth, radar.altitude)[radar.valid]
        for column, row in np.nan_to_num(SCREEN.project(points), nan=-10.0):
            draw.rectangle([column - 1, row - 1, column, row], RETURN_COLOUR)
    caption = f"t {tick.t:5.1f} s   {now.speed[0]:4.1f} m/s   pedal {command.pedal[0]:+.2f}"
    if tracks and tracks.has_lead[0]:
        distance = tracks.features["d_radar"][:1]
        _, width, height = BODY_SIZES["car"]
        rear = _from_radar(mount, distance, tracks.features["azimuth"][:1], np.zeros(1)) * [1, 1, 0]
        corners = SCREEN.project(rear + np.array([[0, width / 2, height], [0, -width / 2, 0]]))
        if np.isfinite(corners).all():
            draw.rectangle((corners + np.array([[-3], [3]])).ravel().tolist(), outline=LEAD_COLOUR, width=2)
        caption += f"   lead {distance[0]:.1f} m from the radar"
    draw.rectangle([0, 0, SCREEN.width, 18], "black")
    draw.text((6, 3), caption, "white")
    return image


def _from_radar(mount: Mount, depth: Array, azimuth: Array, altitude: Array) -> Array:
    """Points in the ego's axes."""
    level = depth * np.cos(altitude)
    ray = level * np.cos(azimuth), level * np.sin(azimuth), depth * np.sin(altitude)
    return np.stack(ray, axis=-1) + np.array([*mount])
