"""Results as JUnit XML, which build servers show: a test case for each run."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from ..evaluation.runs import RunResult, user_seed
from ..evaluation.summary import variant_name
from ..evaluation.verdict import explained
from ..support.files import write_text
from ..support.grouping import group_by

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_junit(
    path: Path,
    results: Sequence[RunResult],
    errors: Mapping[str, str],
    left_out: Mapping[str, str],
    warnings: Sequence[str],
) -> None:
    """A test suite for each suite and variant.

    `errors` holds why controllers could not be driven, and `left_out` why cases could not be played.
    """
    root = Element("testsuites", name="carla-acc")
    suites = group_by(results, lambda result: f"{result.get('suite', 'scenarios')}.{variant_name(result)}")
    for name, group in suites.items():
        suite, taken = _add(root, "testsuite", name=name), Counter[str]()
        for result in group:
            title = f"{result['scenario']}, {result['weather']}, seed {user_seed(result)}"
            taken[title] += 1  # build servers merge cases of one name
            number = f" ({taken[title]})" if taken[title] > 1 else ""
            case = _add(suite, "testcase", classname=name, name=title + number)
            if not result["passed"]:
                text = "\n".join(filter(None, [explained(result), result.get("replay")]))
                _add(case, "failure", text, message=result["reason"])
    for name, reason in errors.items():
        case = _add(_add(root, "testsuite", name=name), "testcase", classname=name, name="runs to the end")
        _add(case, "error", reason, message=reason)
    if left_out:
        suite = _add(root, "testsuite", name="not played")
        for name, reason in left_out.items():
            _add(_add(suite, "testcase", classname="not played", name=name), "error", reason, message=reason)
    for suite in root if warnings else ():
        _add(suite, "system-err", "\n".join(f"WARNING: {warning}" for warning in warnings))
    for element in (root, *root):
        for count, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
            element.set(count, str(len(element.findall(f".//{tag}"))))
    indent(root)
    write_text(path, f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n')


def _add(parent: Element, tag: str, text: str = "", **attributes: str) -> Element:
    element = SubElement(parent, tag, {key: _NOT_IN_XML.sub("", value) for key, value in attributes.items()})
    element.text = _NOT_IN_XML.sub("", text)
    return element
