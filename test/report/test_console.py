import json
import re
import sys
from pathlib import Path

from hypothesis import example, given
from hypothesis import strategies as st

from carla_nn_car_following.evaluation.columns import readable
from carla_nn_car_following.report.console import console_table
from carla_nn_car_following.support.terminal import with_fillers, wrapped


def width(text):
    return max(len(with_fillers(line)) for line in text.split("\n"))


@st.composite
def tables(draw):
    """A column is constant, repeats, or differs in every row. Each cell names its column."""
    count = draw(st.integers(1, 12))
    kinds = st.tuples(st.sampled_from([1, 2, 3, 99]), st.sampled_from(["", "x" * 9, "急" * 12, "y" * 120]))
    columns = draw(st.lists(kinds, min_size=1, max_size=14))
    return [
        {f"h{n}h": f"c{n}v{row % period}{tail}." for n, (period, tail) in enumerate(columns)}
        for row in range(count)
    ]


@given(tables())
@example([{"a": "same" * 40}] * 2)
def test_any_table_fits_and_loses_no_cell(rows):
    text = console_table(rows)
    joined = re.sub(r"\s", "", text)
    assert width(text) <= 100
    assert all(key in joined and value in joined for row in rows for key, value in row.items())


def test_each_part_of_a_split_table_names_its_rows():
    rows = [
        {"rank": n, "name": f"student-{n}", **{f"figure number {k}": n * k for k in range(1, 9)}}
        for n in range(30)
    ]
    parts = console_table(rows).split("\n\n")
    assert len(parts) == 2 and all(re.search(r"\| 29 +\| student-29 \|", part) for part in parts)


def test_minor_columns_go_only_if_there_is_no_room_and_are_named():
    rows = [{"name": f"variant-{n}", "a" * 50: n, "b" * 50: -n, "empty": None} for n in range(9)]
    assert "Not shown" not in console_table(rows[:2], minor=["b" * 50])
    table, note = console_table(rows, minor=["b" * 50]).split("\n\n")
    assert "bb" not in table and "b" * 50 in note and "empty" not in table + note


def test_the_reference_driver_is_shown_only_where_something_collided():
    safe, crashed = ({"collisions": count, "reference survives": count} for count in (0, 1))
    assert readable([safe]) == [{"collisions": 0}]
    assert [row["reference driver avoids"] for row in readable([safe, crashed])] == [None, 1]


def test_people_get_one_figure_in_a_cell_and_the_supervisor_in_words():
    row = {"time gap s: ours, real": "1.20, 1.50", "difference": "supervisor=False minus supervisor=True"}
    words = "without supervisor minus with supervisor"
    assert readable([row]) == [{"time gap s": 1.2, "real time gap s": 1.5, "difference": words}]


def test_the_row_for_all_does_not_repeat_the_only_group():
    one, two, both = ({"test": name, "passed": n} for name, n in (("a", "1/1"), ("b", "1/1"), ("all", "2/2")))
    assert readable([one, one | {"test": "all"}]) == [one] and readable([one, two, both]) == [one, two, both]


def test_a_sentence_is_wrapped_but_a_command_is_not():
    sentence, command = "word " * 40, "  carla-acc" + " --flag value" * 20
    assert width(wrapped(sentence)) <= 100 and wrapped(command) == command
    assert width(wrapped("急" * 120)) <= 100


def test_errors_and_warnings_are_wrapped_only_for_a_terminal(cli, monkeypatch):
    flags = "--mode", "run", "--km", 3, "--scenario", "long " * 30
    assert width(cli(*flags).err) > 100
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    text = cli(*flags).err
    assert "WARNING: " in text and "error: " in text and width(text) <= 100


def test_a_sweep_prints_each_variant_once_and_keeps_the_keys_of_its_json(cli):
    values = [f"1.{n}1" for n in range(8)]
    flags = "--mode eval --scenario constant --controller idm --duration 1 --seeds 2 --json --vary"
    outcome = cli(*flags.split(), "headway=" + ",".join(values))
    assert width(outcome.err) <= 100
    assert re.findall(r"^\| (1\.\d1) ", outcome.err, re.M) == values
    assert {"least TTC s", "min TTC s", "limits"} <= json.loads(outcome.out)["summary"][0].keys()


def test_the_lines_of_a_run_say_only_what_is_true(cli):
    text = cli("--vehicle=sedan", "--lead-distance=40", "--duration=3").out
    assert "closing in" in text and "lifting" not in text and width(text) <= 100


def test_one_case_writes_its_own_files_and_needs_one_suite(cli):
    flags = "--mode=eval", "--controller=idm", "--case=emergency"
    assert len(cli(*flags, "--scenario=all", "--duration=1", "--trace=t.csv", "--json").runs) == 1
    assert {path.name for path in Path().rglob("*.csv")} == {"t.csv", "eval_idm_emergency.csv"}
    assert "picks from one suite" in cli(*flags, "--suite=ncap,everyday").err
