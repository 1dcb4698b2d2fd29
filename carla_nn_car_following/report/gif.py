"""A run as a GIF: the replay beside its curves."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image, ImageColor, ImageDraw

from ..car.vehicle import EGO_LENGTH, EGO_WIDTH
from ..control.supervisor import REASONS
from ..signals import Array
from ..support.files import replacing
from . import MARK
from .fonts import plain_text
from .plots import ORANGE, draw_curves
from .replay import BEHIND, FRAME_TIME, Frame, Replay, Scenery, scenery_of, some_frames, view_lengths

WIDTH, HEIGHT = 900, 480
PANEL = (16, 44, 236, 400)  # left, top, right and bottom of the replay, in pixels
MAX_GIF_FRAMES = 300  # a longer run is sped up
_FINE = 3  # the replay is drawn this much larger and then shrunk, which smooths its edges
_VERGE, _ROAD, _RAIL, _OTHER, _RETURN = "#232a33", "#3a434f", "#8793a1", "#aab3bd", "#7fe3ff"
_EGO, _ESTIMATE = "#3d9be0", "#ffffff"
_DASH = 12.0  # m from one lane marking to the next
_OCTREE: Any = 2  # Pillow 9.0, as in Ubuntu 22.04, has no enums for these two
_NO_DITHER: Any = 0


def write_gif(path: Path, replay: Replay) -> None:
    duration = float(replay.trace["t"][-1])
    frames = some_frames(replay.frames, min(MAX_GIF_FRAMES, round(duration / FRAME_TIME) + 1))
    speed_up = duration / (MAX_GIF_FRAMES * FRAME_TIME)
    title = (
        f"{replay.title} ({replay.run.result['backend']}{f', {speed_up:.1f}x' if speed_up > 1.05 else ''})"
    )
    backdrop, axes = _backdrop(replay, title)
    scenery = scenery_of(replay)
    views = view_lengths(frames, replay.trace["t"], replay.trace["gap_true"])

    def picture(index: int) -> Image.Image:
        frame, image = frames[index], backdrop.copy()
        image.paste(_Panel(views[index]).drawn(frame, scenery), PANEL[:2])
        draw = ImageDraw.Draw(image)
        x = axes[0].transData.transform((frame.t, 0))[0]
        draw.line([x, HEIGHT - axes[0].bbox.y1, x, HEIGHT - axes[-1].bbox.y0], "black")
        draw.text((PANEL[0] + 6, PANEL[1] + 4), _caption(replay, frame), "white")
        return image

    # One palette for all frames, so that only what moves is stored.
    samples = [picture(index).crop(PANEL) for index in (0, len(frames) // 2, -1)]
    palette = Image.fromarray(np.hstack([_padded(each) for each in (*samples, backdrop)])).quantize(
        96, _OCTREE
    )
    first, *rest = (
        picture(index).quantize(palette=palette, dither=_NO_DITHER) for index in range(len(frames))
    )
    pauses = [round(1000 * FRAME_TIME)] * len(rest) + [1500]
    with replacing(path) as scratch:
        first.save(scratch, "GIF", save_all=True, append_images=rest, duration=pauses, loop=0, comment=MARK)


def _padded(image: Image.Image) -> Array:
    return np.pad(np.asarray(image), ((0, HEIGHT - image.height), (0, 0), (0, 0)), "edge")


def _caption(replay: Replay, frame: Frame) -> str:
    trace = replay.trace
    tick = np.searchsorted(trace["t"], frame.t)
    rule = REASONS[trace["reason"][tick]]
    event = "COLLISION" if trace["collision"][tick] else f"supervisor: {rule}" if rule else ""
    request = "TAKE OVER" if trace["takeover"][tick] else ""
    return f"{frame.t:.1f} s\n{trace['v_ego'][tick]:.1f} m/s\n{event}\n{request}"


def _backdrop(replay: Replay, title: str) -> tuple[Image.Image, list[Axes]]:
    figure = Figure(figsize=(WIDTH / 80, HEIGHT / 80), dpi=80)
    figure.subplots_adjust(left=0.335, right=0.845, top=1 - PANEL[1] / HEIGHT, bottom=0.09, hspace=0.12)
    axes = list(figure.subplots(3, sharex=True))
    draw_curves(axes, replay.trace)
    figure.text(PANEL[0] / WIDTH, 0.945, fontsize=14, **plain_text(title))
    keys = {"ego": (_EGO, "s"), "true lead": (ORANGE, "s"), "returns": (_RETURN, "o")}
    if replay.trace["estimated"].any():
        keys["estimate"] = _ESTIMATE, "_"
    marks = [
        Line2D([], [], color=colour, marker=shape, ls="", mew=2, ms=7) for colour, shape in keys.values()
    ]
    box = PANEL[0] / WIDTH, 0.07, (PANEL[2] - PANEL[0]) / WIDTH, 0.1
    style = {
        "facecolor": _VERGE,
        "edgecolor": _VERGE,
        "labelcolor": "white",
        "framealpha": 1,
        "fancybox": False,
    }
    figure.legend(
        marks, keys, loc="upper left", bbox_to_anchor=box, mode="expand", ncol=2, borderaxespad=0, **style
    )
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"), axes


class _Panel:
    """The road from above, with the ego heading up. Points are complex: ahead + 1j * left."""

    def __init__(self, view_length: float) -> None:
        self._size = PANEL[2] - PANEL[0], PANEL[3] - PANEL[1]
        self._image = Image.new("RGB", (_FINE * self._size[0], _FINE * self._size[1]), _VERGE)
        self._draw, self._scale = ImageDraw.Draw(self._image), self._image.height / view_length

    def drawn(self, frame: Frame, scenery: Scenery) -> Image.Image:
        self._road(frame, scenery)
        for number, x, y, yaw, length, width in frame.cars:
            self._car(x + 1j * y, yaw, length, width, ORANGE if number == frame.lead else _OTHER)
        self._car(0, 0, EGO_LENGTH, EGO_WIDTH, _EGO)
        for x, y in self._pixels((frame.returns + scenery.mount) @ [1, 1j]):
            self._draw.ellipse([x - 4, y - 4, x + 4, y + 4], _RETURN)
        if frame.estimate is not None:
            x, y, yaw = frame.estimate
            bracket = np.array([1 + 1.5j, 1.5j, -1.5j, 1 - 1.5j])
            self._line(x + 1j * y + np.exp(1j * yaw) * bracket, _ESTIMATE, 2)
        return self._image.reduce(_FINE)

    def _road(self, frame: Frame, scenery: Scenery) -> None:
        lane = frame.lane @ [1, 1j]
        left = 1j * np.exp(1j * np.angle(np.gradient(lane)))
        sides = [lane + edge * left for edge in scenery.edges]
        self._draw.polygon(self._pixels(np.append(sides[0], sides[1][::-1])), _ROAD)
        for half_angle, reach in scenery.beams:
            rim = reach * np.exp(1j * np.linspace(-half_angle, half_angle, 16))
            fan = complex(*scenery.mount) + np.append(0, rim)
            ImageDraw.Draw(self._image, "RGBA").polygon(self._pixels(fan), (*ImageColor.getrgb(_RETURN), 24))
        for side in sides:
            self._line(side, _OTHER, 1)
        for offset in scenery.rails:
            self._line(lane + offset * left, _RAIL, 2)
        stations = lane[0].real + np.append(0, np.cumsum(np.abs(np.diff(lane))))
        for start in np.arange(-3 * _DASH - frame.travelled % _DASH, stations[-1], _DASH):
            for offset in scenery.dashed:
                self._line(np.interp([start, start + _DASH / 3], stations, lane + offset * left), _OTHER, 1)

    def _car(self, middle: complex, yaw: float, length: float, width: float, colour: str) -> None:
        length, width = (max(side, 4 * _FINE / self._scale) for side in (length, width))  # a pedestrian too
        outline = np.array([(0.5, 0.3), (0.42, 0.5), (-0.5, 0.5), (-0.5, -0.5), (0.42, -0.5), (0.5, -0.3)])
        self._draw.polygon(self._pixels(middle + np.exp(1j * yaw) * (outline @ [length, 1j * width])), colour)

    def _line(self, points: Array, colour: str, width: int) -> None:
        self._draw.line(self._pixels(points), colour, _FINE * width, joint="curve")

    def _pixels(self, points: Array) -> list[tuple[float, float]]:
        across = self._image.width / 2 - points.imag * self._scale
        down = self._image.height * (1 - BEHIND) - points.real * self._scale
        return list(zip(across.tolist(), down.tolist(), strict=True))
