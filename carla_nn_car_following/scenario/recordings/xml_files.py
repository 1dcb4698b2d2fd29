"""GPX tracks and SUMO's floating car data, as tables."""

import csv
import io
from collections.abc import Iterable, Iterator
from typing import Any

from ...support.errors import InputError
from .table import NotARecording, Table, check_size

Row = tuple[object, ...]


def xml_table(data: bytes, named_gpx: bool) -> Table:
    """The parser gets bytes, since an XML file declares its own encoding."""
    from defusedxml import DefusedXmlException, ElementTree  # here, so that no other run waits for it

    events = ElementTree.iterparse(io.BytesIO(data), ("start", "end"))
    # Most XML files beside recordings are something else, however large or damaged.
    refusal = InputError if named_gpx else NotARecording
    try:
        kind = _tag(next(events)[1])
        if kind in ("gpx", "fcd-export"):
            refusal = InputError
            check_size(data)
            if kind == "gpx":
                return _gpx_table(_complete(events, "trk"))
            header = ["timestep_time", "vehicle_id", "vehicle_speed"]
            return _table(header, _fcd_rows(_complete(events, "timestep")), "record")
    except ElementTree.ParseError as error:
        raise refusal(f"this is not valid XML ({error}). Was the file cut short?") from error
    except DefusedXmlException as error:
        raise InputError("this XML file declares entities, which we do not read. Remove them.") from error
    except (LookupError, ValueError) as error:
        raise InputError(f"cannot read this XML file's encoding ({error}). Save it as UTF-8.") from error
    raise refusal(f"this XML file holds <{kind[:60]}>, and is neither GPX nor SUMO's --fcd-output.")


def _tag(element: Any) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _complete(events: Iterator[tuple[str, Any]], tag: str) -> Iterator[Any]:
    """The elements with this tag. Each is emptied after use, to save memory."""
    for event, element in events:
        if event == "end" and _tag(element) == tag:
            yield element
            element.clear()


def _fcd_rows(steps: Iterable[Any]) -> Iterator[Row]:
    for step in steps:
        yield from ((step.get("time"), car.get("id"), car.get("speed")) for car in step.iter("vehicle"))


def _gpx_table(tracks: Iterable[Any]) -> Table:
    rows: list[Row] = []
    for number, track in enumerate(tracks, 1):
        name = track.findtext("{*}name") or number
        rows += [
            (time, name, point.get("lat"), point.get("lon"), _gpx_speed(point))
            for point in track.iterfind(".//{*}trkpt")
            if (time := point.findtext("{*}time"))
        ]
    if not rows:
        raise InputError("this GPX file has no track points with times. Record a drive, not a planned route.")
    # Apps put speeds in other units than GPX's m/s, so the positions are left to tell which.
    header = ["time", "track", "latitude", "longitude", "speed"]
    has_speeds = sum(bool(row[-1]) for row in rows) > len(rows) / 2
    return _table(header if has_speeds else header[:-1], (row[: 4 + has_speeds] for row in rows), "point")


def _gpx_speed(point: Any) -> str | None:
    """GPX 1.0 has it in the point, and GPX 1.1 in an extension."""
    return next((each.text for each in point.iter() if _tag(each) == "speed"), None)


def _table(header: list[str], rows: Iterable[Row], row_name: str) -> Table:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return Table(text.getvalue(), ",", [], header, 0, row_name)
