import csv
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from carla_nn_car_following.report.table import format_table, write_table
from carla_nn_car_following.support.errors import InputError

ROWS = [
    {"controller": "=a_b & 5%", "jerk m/s3": (1.234, 1.1, 1.35), "runs": 7},
    {"controller": "[idm]", "jerk m/s3": (0.5, None, None)},
]


def shown(name):
    return format_table([{"a": name}]).splitlines()[2][2:-2].rstrip()


def test_a_chinese_name_keeps_the_columns_of_a_table():
    assert format_table([{"a": "急刹"}, {"a": "brake"}]).splitlines()[2:] == ["| 急刹  |", "| brake |"]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("<script>x</script>", "&lt;script>x&lt;/script>"),
        ("a|b\\|c", r"a\|b\\\|c"),
        ("\x1b[31mred\x1b[0m \x1b]0;title\x07\x08one\nline\u202e", "red one line"),
        ("![x](y) `z` *b* __init__ &lt;", r"![x\](y) \`z\` \*b\* \_\_init\_\_ \&lt;"),
        *((plain, plain) for plain in ("v_rel", "< 0.3", "007", "1e3", r"C:\cars", "R&D [2]")),
    ],
)
def test_a_name_stays_text(name, expected):
    assert shown(name) == expected
    assert format_table([{name: 1}]).startswith(f"| {expected} ")


@given(st.text())
def test_any_name_keeps_to_its_row_and_holds_no_control_code(name):
    table = format_table([{"name": name, "runs": 1}])
    assert len(table.splitlines()) == 3
    assert all(unicodedata.category(sign) != "Cc" for sign in table.replace("\n", ""))


def test_a_table_in_each_format(tmp_path):
    for suffix in ("md", "CSV", "tex"):
        write_table(tmp_path / f"t.{suffix}", [ROWS], ["95 %\nintervals"])
    markdown, latex = ((tmp_path / name).read_text() for name in ("t.md", "t.tex"))
    assert "| 1.23 [1.10, 1.35] | 7 " in markdown and markdown.endswith("|\n\n95 % intervals\n")
    assert list(csv.reader((tmp_path / "t.CSV").read_text().splitlines())) == [
        ["controller", "jerk m/s3", "jerk m/s3 95% low", "jerk m/s3 95% high", "runs"],
        ["'=a_b & 5%", "1.234", "1.1", "1.35", "7"],
        ["[idm]", "0.5", "", "", ""],
    ]
    assert latex.startswith("% carla_nn_car_following\n% 95 % intervals\n\\begin{tabular}{lrr}")
    assert all(text in latex for text in (r"=a\_b \& 5\%", "m/s$^3$", "{[}idm]"))
    with pytest.raises(InputError, match=r"\.md, \.csv, \.tex"):
        write_table(tmp_path / "t.xlsx", [ROWS])
