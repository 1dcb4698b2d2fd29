"""Reading XML from unknown sources safely, and writing XML. Both use lxml."""

from collections.abc import Iterator
from contextlib import suppress
from typing import TypeAlias

from lxml import etree

Node: TypeAlias = etree._Element

_CHUNK = 32_768  # bytes; a caller that meets a limit stops before the rest is parsed


class XmlError(Exception):
    """The data is not valid XML, or its encoding is unknown."""

    def __init__(self, reason: str, line: int, unknown_encoding: bool = False) -> None:
        super().__init__(reason)
        self.line, self.unknown_encoding = line, unknown_encoding


def parse_events(data: bytes) -> Iterator[tuple[str, Node]]:
    """The "start" and "end" of each element. No entity is expanded, and no other file or URL is opened."""
    parser = etree.XMLPullParser(
        ("start", "end"), resolve_entities=False, load_dtd=False, no_network=True, remove_comments=True
    )
    complete = False
    for start in range(0, len(data), _CHUNK):
        with suppress(etree.XMLSyntaxError):  # the log has every fault, also those that raise nothing
            parser.feed(data[start : start + _CHUNK])
            if start + _CHUNK >= len(data):
                parser.close()
        for event, node in parser.read_events():
            complete = event == "end" and node.getparent() is None
            yield event, node
        for fault in parser.feed_error_log.filter_from_errors():
            if fault.domain_name != "NAMESPACE":  # such as an undeclared 'xsi:', which does no harm
                unknown_encoding = fault.type_name == "ERR_UNSUPPORTED_ENCODING"
                raise XmlError(" ".join(fault.message.split())[:200], fault.line, unknown_encoding)
    if not complete:
        raise XmlError("no element found", data.count(b"\n") + 1)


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
