"""What DAgger buys: nets that copy their teacher's drives, against nets that also learn from their own."""

import carla_nn_car_following as acc

# With selector="rule", no selector is trained. Both folders then drive with the shipped one.
SETTINGS = {"scenario": "decelerate", "episodes": 128, "train_epochs": 20, "selector": "rule"}

for name, rounds in (("cloned", 0), ("dagger", 2)):
    folder = f"out/models_{name}"
    validation = acc.train(folder, rounds=rounds, **SETTINGS)
    print(f"\n{name}: validation RMSE of the gap {validation['gap'].iloc[-1]:.2f} m")
    # Without the supervisor, so that the nets alone are judged, and on seeds that they have not seen.
    print(acc.evaluate("nn", scenario="all", seed=100, seeds=5, models_dir=folder, supervisor=False))
