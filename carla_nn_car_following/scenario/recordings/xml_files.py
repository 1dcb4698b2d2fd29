"""GPX tracks and SUMO's floating car data, as tables."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from ...support.errors import InputError
from ...support.xml_io import Node, XmlError, parse_events
from .table import NotARecording, Table, check_file_size


def xml_table(data: bytes, named_gpx: bool) -> Table:
    """It takes bytes, since an XML file declares its own encoding."""
    events = parse_events(data)
    # Until its root shows that it is a recording, a damaged XML file counts as some other kind of file.
    refusal = InputError if named_gpx else NotARecording
    try:
        _, root = next(events)
        if (dtd := root.getroottree().docinfo.internalDTD) is not None and dtd.entities():
            raise InputError("this XML file declares entities, which we do not read. Remove them.")
        if (kind := _tag(root)) not in ("gpx", "fcd-export"):
            raise refusal(f"this XML file holds <{kind[:60]}>, and is neither GPX nor SUMO's --fcd-output.")
        refusal = InputError
        check_file_size(data)
        if kind == "gpx":
            return _gpx_table(_complete(events, "trk"))
        return _fcd_table(_complete(events, "timestep"))
    except XmlError as error:
        if error.unknown_encoding:
            raise InputError(f"cannot read this XML file's encoding ({error}). Save it as UTF-8.") from error
        raise refusal(
            f"this is not valid XML ({error}: line {error.line}). Was the file cut short?"
        ) from error


def _tag(element: Node) -> str:
    return str(element.tag).rpartition("}")[2].lower()


def _complete(events: Iterator[tuple[str, Node]], tag: str) -> Iterator[Node]:
    """The elements with this tag. Each is emptied after use, to save memory."""
    for event, element in events:
        if event == "end" and _tag(element) == tag:
            yield element
            element.clear()


def _fcd_table(steps: Iterable[Node]) -> Table:
    rows = (
        (step.get("time"), car.get("id"), car.get("speed")) for step in steps for car in step.iter("vehicle")
    )
    return _table(["timestep_time", "vehicle_id", "vehicle_speed"], rows, "record")


def _gpx_table(tracks: Iterable[Node]) -> Table:
    rows: list[Sequence[object]] = []
    for number, track in enumerate(tracks, 1):
        name = track.findtext("{*}name") or number
        rows += [
            (time, name, point.get("lat"), point.get("lon"), _gpx_speed(point))
            for point in track.iterfind(".//{*}trkpt")
            if (time := point.findtext("{*}time"))
        ]
    if not rows:
        raise InputError("this GPX file has no track points with times. Record a drive, not a planned route.")
    # Apps put speeds in other units than GPX's m/s, so the header states none and the positions decide.
    header = ["time", "track", "latitude", "longitude", "speed"]
    if sum(bool(row[-1]) for row in rows) <= len(rows) / 2:
        header.remove("speed")
    return _table(header, (row[: len(header)] for row in rows), "point")


def _gpx_speed(point: Node) -> str | None:
    """GPX 1.0 has it in the point, and GPX 1.1 in an extension."""
    return next((each.text for each in point.iter() if _tag(each) == "speed"), None)


def _table(header: list[str], rows: Iterable[Sequence[object]], row_name: str) -> Table:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return Table(text.getvalue(), ",", [], header, 0, row_name)
