import re
import shlex

import pytest

from carla_nn_car_following.cli.help import DECLARED, flags_of
from carla_nn_car_following.cli.main import HELP_FLAGS, parse
from carla_nn_car_following.workflows.modes import MODES
from carla_nn_car_following.workflows.options import Options, options_of
from carla_nn_car_following.workflows.validation import validate

FLAGS = {each for spec in DECLARED.values() for each in flags_of(spec)}


def flags_in(text):
    return set(re.findall(r"--[a-z][\w-]*", text.replace("[no-]", "")))


@pytest.mark.parametrize("mode", [None, *MODES])
def test_a_help_fits_one_screen_and_names_only_real_flags(cli, mode):
    outcome = cli(*(["--mode", mode] if mode else []), "--help")
    lines = outcome.out.splitlines()
    assert outcome.status == 0 and outcome.out.isascii()
    assert len(lines) <= 30 and max(map(len, lines)) <= 100
    assert flags_in(outcome.out) <= {*FLAGS, *HELP_FLAGS, "--version"}


@pytest.mark.parametrize("mode", MODES)
def test_a_mode_takes_the_flags_and_the_examples_of_its_help(cli, caplog, mode):
    assert {*MODES[mode].main_flags.split()} & vars(Options()).keys() <= {*options_of(mode)}
    examples = re.findall(r"^  carla-acc (.*)", cli(mode, "-h").out, re.M)
    assert examples
    for example in examples:
        params, options = parse(shlex.split(example))
        validate(params, options, from_python=False)
        assert options.mode == mode and not caplog.records


def test_help_all_lists_every_flag(cli):
    text = cli("--help-all").out
    assert {flags_of(spec)[0] for spec in DECLARED.values()} <= flags_in(text)
    assert max(map(len, text.splitlines())) <= 100


def test_help_for_a_misspelt_mode_suggests_the_right_one(cli):
    outcome = cli("--mode", "evl", "--help")
    assert outcome.status == 2 and "Did you mean 'eval'" in outcome.err
