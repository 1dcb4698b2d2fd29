"""Our files: as people save them, damaged, too large, and from earlier releases."""

import contextlib
import io
import zipfile

import numpy as np
import pytest
import yaml
from drives import ROOT
from hypothesis import given, settings
from hypothesis import strategies as st

from carla_nn_car_following.car.vehicle import load_vehicle
from carla_nn_car_following.config import Params, load_params
from carla_nn_car_following.nets.net import Net
from carla_nn_car_following.nn_controller import NNController
from carla_nn_car_following.scenario.format import read_scenario
from carla_nn_car_following.support.declared import specs
from carla_nn_car_following.support.errors import InputError
from carla_nn_car_following.support.files import read_yaml, write_npz
from carla_nn_car_following.training.dataset import Dataset

V1 = ROOT / "test" / "formats" / "v1"
READERS = {
    "scenario.yaml": read_scenario,
    "params.yaml": load_params,
    "vehicle.yaml": lambda path: load_vehicle(str(path)),
    "control.npz": Net.load,
    "dataset.npz": Dataset.load,
}


def test_files_of_format_version_1_open_whole():
    scenario = read_scenario(V1 / "scenario.yaml")
    assert (scenario.road.segments[1].radius, scenario.vehicles[0].events[1].rate) == (-250, 2)
    assert (scenario.faults[0].over, scenario.expect) == (0.5, {"min_clearance": (0.4, None)})
    assert load_params(V1 / "params.yaml").changed() == {"headway": 1.5, "v_set": 25, "radar": "automotive"}
    assert load_vehicle(str(V1 / "vehicle.yaml")).braking == 6.5
    data = Dataset.load(V1 / "dataset.npz")
    assert (len(data), data["gap_true"][0], data.provenance["backend"]) == (40, 25, "embedded")
    reading = {"d_radar": 21.2, "azimuth": 0.0, "closing_rate": 0.0, "mean_depth": 21.4, "n_points": 20}
    cascade = NNController.load(V1)
    assert cascade.estimate(reading, 16.7) == pytest.approx((24.8, 0), abs=0.1)
    assert cascade.labels(reading | {"closing_rate": -1.0}, 16.7) == pytest.approx((0.86, 0), abs=0.06)


def test_a_flag_wins_over_the_file_and_the_file_over_the_default(tmp_path):
    (tmp_path / "p.yaml").write_text("kp: 0.5\nkv: 2\ntrain_lr: 1e-3\ninitial_speed: Auto")
    assert load_params(tmp_path / "p.yaml", kv=3).changed() == {"kp": 0.5, "kv": 3, "train_lr": 0.001}
    assert not load_params(ROOT / "config" / "params.yaml").changed()


def test_a_parameter_file_with_only_comments_gives_the_defaults(tmp_path):
    (tmp_path / "p.yaml").write_text("# headway: 2\n")
    assert load_params(tmp_path / "p.yaml") == Params()


@pytest.mark.parametrize("name", ["scenario.yaml", "params.yaml"])
@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("# 跟车\n---\n" + text.replace("\n", "  \n\n")).encode(),
        lambda text: text.upper().replace("VAN-REVEALS-STOPPED-TRUCK", "van-reveals-stopped-truck").encode(),
    ],
)
def test_a_file_as_people_save_it_reads_the_same(tmp_path, name, resave):
    path = tmp_path / "我的 files" / name
    path.parent.mkdir()
    path.write_bytes(resave((V1 / name).read_text()))
    assert READERS[name](path) == READERS[name](V1 / name)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("headway: 1,5", "decimals with a point"),
        ("headway: 1\nheadway: 2", "line 2.*given twice"),
        ("headway: 1\nHeadway: 2", "given twice"),
        ("headway: [1", "line"),
        ("headway: true", "must be a number"),
        ("head_way: 1", "Did you mean 'headway'"),
        ("a: " + "[" * 50 + "]" * 50, "nests deeper"),
        ("a0: &a0 [1, 1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)), "aliases"),
        ("a: &a [*a]", "aliases"),
        ("a: !!python/object/apply:print [1]", "not valid YAML"),
        pytest.param("#" * 200_000, "limit of 128 kB", id="large"),
    ],
)
def test_a_bad_parameter_file_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_params(tmp_path / "p.yaml")


@pytest.mark.parametrize(("written", "meant"), [("010", 10), ("1e1", 10), ("'10'", 10)])
def test_numbers_are_read_as_people_mean_them(tmp_path, written, meant):
    (tmp_path / "p.yaml").write_text(f"duration: {written}")
    assert load_params(tmp_path / "p.yaml").duration == meant


def test_a_damaged_foreign_or_newer_model_is_named_as_such(tmp_path):
    path, good = tmp_path / "control.npz", dict(np.load(V1 / "control.npz"))
    for make, message in (
        (lambda: path.write_bytes((V1 / "control.npz").read_bytes()[:900]), "damaged"),
        (lambda: np.savez(path, w=np.zeros(3)), "another program"),
        (lambda: np.savez(path, w=np.array([{}])), "pickle"),
        (lambda: path.write_bytes((V1 / "dataset.npz").read_bytes()), "holds a dataset"),
        (lambda: np.savez(path, **good | {"format_version": 2}), "format version 2"),
        (lambda: np.savez(path, **good | {"bias_0": good["bias_0"] * np.nan}), "not finite"),
        (lambda: np.savez(path, **good | {"scale": good["scale"] * 0}), "not finite"),
        (lambda: np.savez(path, **good | {"weight_1": good["weight_1"][1:]}), "damaged model"),
    ):
        make()
        with pytest.raises(InputError, match=message):
            Net.load(path)


def test_swapped_nets_are_refused(tmp_path):
    for name, other in (("perception.npz", "control.npz"), ("control.npz", "perception.npz")):
        (tmp_path / name).write_bytes((V1 / other).read_bytes())
    with pytest.raises(InputError, match="is not a perception net"):
        NNController.load(tmp_path)


def test_an_archive_that_unpacks_too_large_is_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr("carla_nn_car_following.support.files.MAX_NPZ_BYTES", 1 << 20)
    write_npz(tmp_path / "big.npz", "dataset", {"t": np.zeros(200_000)}, {})
    with pytest.raises(InputError, match="limit of 1 MB"):
        Dataset.load(tmp_path / "big.npz")


def test_an_array_that_claims_a_huge_shape_is_refused(tmp_path):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)})
    with zipfile.ZipFile(tmp_path / "liar.npz", "w") as archive:
        archive.writestr("t.npy", header.getvalue())
    with pytest.raises(InputError, match="damaged"):
        Dataset.load(tmp_path / "liar.npz")


@pytest.mark.parametrize("name", READERS)
@settings(max_examples=80)
@given(data=st.data())
def test_with_any_bytes_changed_a_file_loads_or_is_refused(tmp_path, name, data):
    content = bytearray((V1 / name).read_bytes())
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.integers(0, 9))] = data.draw(st.binary(max_size=4) | TOKENS)
    (tmp_path / name).write_bytes(content)
    with contextlib.suppress(InputError):
        assert READERS[name](tmp_path / name) is not None


TOKENS = st.sampled_from(
    [b"{", b"[", b": ", b"- ", b"&a ", b"*a", b"!!set ", b"!!binary ", b"~", b"\n", b"<<: "]
)
ANYTHING = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=4) | st.dates(),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(sorted(specs(Params))), inner)
    ),
    max_leaves=3,
)


@pytest.mark.parametrize("name", ["scenario.yaml", "params.yaml", "vehicle.yaml"])
@settings(max_examples=80)
@given(data=st.data())
def test_with_any_value_in_any_place_a_file_loads_or_is_refused(tmp_path, name, data):
    parent = document = read_yaml(V1 / name)
    while True:
        key = data.draw(st.sampled_from(list(parent) if isinstance(parent, dict) else range(len(parent))))
        if not isinstance(parent[key], (dict, list)) or data.draw(st.booleans()):
            break
        parent = parent[key]
    parent[key] = data.draw(ANYTHING)
    (tmp_path / name).write_text(yaml.safe_dump(document))
    with contextlib.suppress(InputError):
        assert READERS[name](tmp_path / name) is not None
