"""Your own scenarios: one from a file, then a family of them from code."""

from pathlib import Path

import carla_nn_car_following as acc

scenario = acc.load_scenario(Path(__file__).with_name("van_reveals_truck.yaml"))
result = acc.run(scenario, "nn", radar="automotive")
print(result.to_frame()[["t", "v_ego", "gap_true", "gap_est", "brake"]][::20].round(2).to_string(index=False))
print(f"closest: {result.metrics['min_clearance']:.2f} m\n")


def stopped_car(clearance):
    return {
        "name": f"stopped car at {clearance} m",
        "duration": 15,
        "ego": {"speed": 25},
        "vehicles": [{"clearance": clearance, "speed": 0}],
    }


# From 90 km/h, how near may a stopped car turn up?
runs = acc.evaluate("nn", scenario=[stopped_car(clearance) for clearance in range(30, 80, 10)]).runs
print(runs[["scenario", "passed", "impact_speed", "min_clearance"]].round(2).to_string(index=False))
