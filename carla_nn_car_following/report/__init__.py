"""Tables, plots and pages."""

MARK = "carla_nn_car_following"  # names the program in the files that are written here
TABLE_SUFFIXES = (".md", ".csv", ".tex")
