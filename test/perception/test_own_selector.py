"""The labelled tracks that collect writes, and a user's selector."""

import numpy as np
import pandas as pd
import pytest

import carla_nn_car_following as acc
from carla_nn_car_following.perception.cues import CUES

SCENE = {
    "name": "two",
    "duration": 4,
    "ego": {"speed": 15},
    "vehicles": [{"type": "van", "lane": 1, "clearance": 25, "speed": 15}, {"clearance": 35, "speed": 15}],
}


class Answering:
    def __init__(self, answer):
        self.probability = answer


def test_the_file_names_each_tracks_object_and_a_selector_gets_the_same_cues(tmp_path):
    seen = []

    def by_edge(cues):
        seen.append(cues)
        return cues["near_edge"] < 1.3

    acc.collect(SCENE, "nn", selector=Answering(by_edge), data_dir=tmp_path, seeds=2, dt=0.1)
    tracks = pd.read_csv(tmp_path / "tracks_two.csv")
    assert list(tracks)[-len(CUES) :] == list(seen[0]) == list(CUES)
    found = tracks[tracks["object"] >= 0][["episode", "object", "object_type", "label"]].drop_duplicates()
    assert sorted(found.values.tolist()) == [
        [n, *each] for n in (0, 1) for each in ([0, "van", 0], [1, "car", 1])
    ]
    given = pd.concat(seen).to_numpy()
    assert all(np.isclose(given, row, atol=1e-5).all(axis=1).any() for row in tracks[list(CUES)].to_numpy())


def test_a_selector_decides_what_is_followed_and_the_table_shows_how_well():
    for probability, missed in ((1.0, 0.0), (0.0, 1.0)):
        selector = Answering(lambda cues, each=probability: np.full(len(cues), each))
        result = acc.run("constant", "nn", selector=selector, duration=1.5, dt=0.1).metrics
        assert (result["selector"], result["lead_missed_share"]) == ("Answering", missed)
    settings = {"scenario": "constant", "duration": 1, "dt": 0.1}
    assert "false leads per km" in acc.evaluate("nn", vary={"selector": ["net", "rule"]}, **settings).summary
    assert "false leads per km" not in acc.evaluate(["classic", "nn"], **settings).summary


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda cues: np.ones((len(cues), 2)), "one number for each track"),
        (lambda cues: cues["distance"], "from 0 to 1, not 4"),
        (lambda cues: cues["distance"] * np.nan, "from 0 to 1, not nan"),
        (lambda cues: cues["colour"], "KeyError: 'colour'"),
    ],
)
def test_a_wrong_answer_is_refused_with_its_cause(answer, message):
    with pytest.raises(acc.InputError, match=message):
        acc.run("constant", "nn", selector=Answering(answer), duration=1)
