"""The definitions behind the figures of docs/results.md."""

import pandas as pd

from benchmarks import stopped_cars


def test_the_stopping_speed_ends_below_the_first_failure_of_any_seed():
    names = [drive["name"] for drive in stopped_cars.drives([200, 201])]
    runs = pd.DataFrame({"scenario": names, "collision": False, "final_v_ego": 0.0}, index=names)
    runs.loc[["straight, 100, 201", "125 m, 30, 200"], "collision"] = True
    runs.loc["1000 m, 70, 200", "final_v_ego"] = 5.0
    found = stopped_cars.stops_up_to(runs)
    assert found == {"straight": 90, "2000 m": 150, "1000 m": 60, "500 m": 130, "250 m": 90, "125 m": 0}
