"""GPX tracks and SUMO's floating car data, as tables."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from ...support.errors import InputError
from .table import NotARecording, Table

Row = tuple[object, ...]


def xml_table(text: str) -> Table:
    from defusedxml import DefusedXmlException, ElementTree  # here, so that no other run waits for it

    events = ElementTree.iterparse(io.StringIO(text), ("start", "end"))
    try:
        kind = _tag(next(events)[1])
        if kind == "gpx":
            return _gpx_table(text)
        if kind == "fcd-export":
            return _table(["timestep_time", "vehicle_id", "vehicle_speed"], _fcd_rows(events), "record")
    except ElementTree.ParseError as error:
        raise InputError(f"this is not valid XML ({error}). Was the file cut short?") from error
    except DefusedXmlException as error:
        raise InputError("this XML file declares entities, which we do not read. Remove them.") from error
    raise NotARecording(f"this XML file holds <{kind[:60]}>, and is neither GPX nor SUMO's --fcd-output.")


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _fcd_rows(events: Iterator[tuple[str, Any]]) -> Iterator[Row]:
    for event, step in events:
        if event == "end" and _tag(step) == "timestep":
            yield from ((step.get("time"), car.get("id"), car.get("speed")) for car in step.iter("vehicle"))
            step.clear()


def _gpx_table(text: str) -> Table:
    import gpxpy.gpx

    try:
        tracks = gpxpy.parse(text).tracks
    except (gpxpy.gpx.GPXException, ValueError) as error:
        raise InputError(f"this is not valid GPX: {str(error)[:200]}.") from error
    rows = [
        (point.time.isoformat(), track.name or number, point.latitude, point.longitude, _gpx_speed(point))
        for number, track in enumerate(tracks, 1)
        for segment in track.segments
        for point in segment.points
        if point.time
    ]
    if not rows:
        raise NotARecording(
            "this GPX file has no track points with times. Record a drive, not a planned route."
        )
    # Apps put speeds in other units than GPX's m/s, so the positions are left to tell which.
    header = ["time", "track", "latitude", "longitude", "speed"]
    has_speeds = sum(bool(row[-1]) for row in rows) > len(rows) / 2
    return _table(header if has_speeds else header[:-1], (row[: 4 + has_speeds] for row in rows), "point")


def _gpx_speed(point: Any) -> object:
    extended = (
        each.text for extension in point.extensions for each in extension.iter() if _tag(each) == "speed"
    )
    return next(extended, None) if point.speed is None else str(point.speed)


def _table(header: list[str], rows: Iterable[Row], row_name: str) -> Table:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return Table(text.getvalue(), ",", [], header, 0, row_name)
