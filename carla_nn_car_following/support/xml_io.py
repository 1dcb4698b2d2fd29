"""Reading XML from unknown sources safely, and writing XML. Both use lxml."""

import io
from collections.abc import Iterator

from lxml import etree

Node = etree._Element


class XmlError(Exception):
    """The data is not valid XML, or its encoding is unknown."""

    def __init__(self, reason: str, line: int, unknown_encoding: bool) -> None:
        super().__init__(reason)
        self.line, self.unknown_encoding = line, unknown_encoding


def parse_events(data: bytes) -> Iterator[tuple[str, Node]]:
    """The "start" and "end" of each element. No entity is expanded, and no other file or URL is opened."""
    safe = {"resolve_entities": False, "load_dtd": False, "no_network": True}
    events = etree.iterparse(io.BytesIO(data), ("start", "end"), remove_comments=True, **safe)
    try:
        yield from events
    except etree.XMLSyntaxError as error:
        # The exception may describe a later result of the fault. The log has the fault itself.
        for first in events.error_log.filter_from_errors():
            unknown_encoding = first.type_name == "ERR_UNSUPPORTED_ENCODING"
            raise XmlError(" ".join(first.message.split())[:200], first.line, unknown_encoding) from error
        raise XmlError("no element found", 1, False) from error


def add(parent: Node, path: str, **attributes: object) -> Node:
    """Append a chain of new elements, such as 'A/B/C', and return the last, which gets the attributes."""
    for tag in path.split("/"):
        parent = etree.SubElement(parent, tag)
    for key, value in attributes.items():
        text = repr(float(value) + 0.0) if isinstance(value, float) else str(value)  # + 0.0 turns -0 into 0
        parent.set(key, text.lower() if isinstance(value, bool) else text)
    return parent


def xml_text(root: Node) -> str:
    etree.indent(root)
    text = etree.tostring(root, encoding="unicode").replace("/>", " />")
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'
