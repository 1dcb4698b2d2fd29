"""Tables, plots and pages."""

MARK = "carla_nn_car_following"  # in every file written here, so that it can be told from a user's own
