"""The figures for papers, read back from their axes."""

from unittest.mock import patch

import numpy as np
import pytest
from drives import write_follower

import carla_nn_car_following as acc
from carla_nn_car_following.config import Params
from carla_nn_car_following.nets.folder import load_control
from carla_nn_car_following.report import MARK
from carla_nn_car_following.report.control_map import GAPS, V_RELS, output_grids, plot_control_map
from carla_nn_car_following.report.sweep import check_plot, write_plot
from carla_nn_car_following.support.errors import InputError
from carla_nn_car_following.training.dataset import Dataset
from carla_nn_car_following.training.teachers import TEACHERS


def drawn(plot, *arguments):
    """The figure that a plot function would save."""
    with patch(f"{plot.__module__}.save_figure") as save:
        plot(None, *arguments)
    return save.call_args.args[0]


def result(varied, seed=0, **figures):
    labels = {"controller": "a", "sees": "truth", "scenario": "s", "backend": "embedded", "seed": seed}
    return labels | {"varied": varied, "passed": True, "min_clearance": 1.0} | figures


def test_a_line_has_the_mean_and_students_interval_at_each_value():
    results = [result({"headway": h}, seed, min_clearance=10 * h + seed) for h in (2, 1) for seed in range(3)]
    (axis,) = drawn(write_plot, results, "").axes
    assert axis.lines[0].get_xydata().tolist() == [[1, 11], [2, 21]]
    band = axis.collections[0].get_paths()[0].vertices[:, 1]
    assert (band.min(), band.max()) == pytest.approx((11 - 4.303 / 3**0.5, 21 + 4.303 / 3**0.5), abs=1e-3)
    assert (axis.get_xlabel(), axis.get_ylabel()) == ("headway (s)", "min clearance (m)")


def test_a_map_has_each_pass_rate_in_its_cell():
    results = [
        result({"headway": x, "lane": lane}, seed, passed=lane == "map" or x > seed)
        for x in (0, 1, 2)
        for lane in ("map", "none")
        for seed in (0, 1)
    ]
    axis = drawn(write_plot, results, "").axes[0]
    assert axis.collections[0].get_array().ravel().tolist() == [1, 1, 1, 0, 0.5, 1]
    assert [label.get_text() for label in axis.get_yticklabels()] == ["map", "none"]


@pytest.mark.parametrize("suffix", [".png", ".svg", ".pdf"])
def test_any_name_and_a_metric_without_values_can_be_drawn(tmp_path, suffix):
    results = [result({"x": x}, controller="_$\\a$ 前车", min_clearance=None) for x in ("$^$", None)]
    write_plot(tmp_path / f"a{suffix}", results, "")
    content = (tmp_path / f"a{suffix}").read_bytes()
    assert MARK.encode() in content and b"/Type3" not in content


def test_what_cannot_be_drawn_is_refused():
    with pytest.raises(InputError, match="Did you mean 'rms_jerk'"):
        check_plot({}, "rms_jerks")
    with pytest.raises(InputError, match="one or two"):
        check_plot(dict.fromkeys("abc", (1, 2)), "")


def test_the_picture_of_a_net_shows_the_classic_law_and_the_frames():
    net, teacher = load_control("models"), TEACHERS["classic"]
    own, taught = output_grids(net, teacher, Params(kp=1.0), 15.0)
    at = V_RELS.tolist().index(-1), GAPS.tolist().index(22)
    classic = 0.35 * (0.35 * (22 - 5 - 1.2 * 15) - 1.5)
    assert taught[at] == pytest.approx(classic + 0.03 * 15 * (1 + classic))  # with the fading feed-forward
    assert own[at] == pytest.approx(taught[at], abs=0.2) and np.isnan(own[V_RELS < -15]).all()
    frame = {"lead_present": 1, "v_ego": 14.0, "gap_true": 22.4, "v_rel_true": -1.2}
    data = Dataset({name: np.full(7, value) for name, value in frame.items()}, {}, [])
    counts = drawn(plot_control_map, net, teacher, Params(), [data]).axes[7].collections[0].get_array()
    assert counts.reshape(own.shape)[at] == counts.sum() == 7


def test_one_recording_is_drawn_over_time_with_its_real_follower(tmp_path):
    path = write_follower(tmp_path / "a.csv", time_gap=2.0, seconds=5)
    with patch("carla_nn_car_following.report.time_series.save_figure") as save:
        found = acc.evaluate(["idm", "classic"], suite="followers", lead_trace=path, plot=tmp_path / "a.pdf")
    gap, speed, accel = save.call_args.args[0].axes
    names = [text.get_text() for text in gap.get_legend().get_texts()]
    assert names == ["lead", "real follower", "idm (ground truth)", "classic (ground truth)"]
    assert [line.get_ydata()[0] for line in gap.lines] == pytest.approx([26, 26, 26])
    assert [line.get_ydata()[-1] for line in speed.lines[2:]] == list(found.runs["final_v_ego"])
    assert accel.lines[0].get_ydata()[25] == pytest.approx(0.4 * np.pi * np.cos(np.pi / 4), abs=0.01)


@pytest.mark.parametrize(
    ("name", "unit"), [("controller.a", "m/s²"), ("vehicles.0.events.0.rate", "m/s²"), ("d0", "m")]
)
def test_a_varied_name_has_its_unit(name, unit):
    (axis,) = drawn(write_plot, [result({name: 1}), result({name: 2})], "spacing_rmse").axes
    assert (axis.get_xlabel(), axis.get_ylabel()) == (f"{name} ({unit})", "spacing RMSE (m)")


def test_columns_chooses_the_metrics_of_every_table(cli, tmp_path):
    flags = "--mode", "eval", "--controller", "idm,classic", "--suite", "ncap", "--sample", 1, "--dt", 0.1
    outcome = cli(*flags, "--columns", "controller, Max-Decel,collisions", "--table", "t.csv")
    assert "max decel m/s2 | collisions |" in outcome.out and "clearance m" not in outcome.out
    header = (tmp_path / "t.csv").read_text().splitlines()[0]
    assert "mean max decel m/s2" in header and "jerk" not in header
    assert "Did you mean 'rms_jerk'" in cli(*flags, "--columns", "rms_jerks").err
