# The threshold tests of `--selector rule`. The cues of each test are chosen by hand.
# `python benchmarks/selector_figures.py --tune` fits the numbers to the net's scenes, with the net's loss.
standing:
  in the way: {near_edge: -1.4, intrusion: 1.09, width: 0.21, path_error: 0.01, distance: 0.1, constant: 0.07}
  stands out: {contrast: 0.86, existence: 1.23, seen_for: 1.62, distance: 0.75, height_error: -2.9, constant: -7.08}
  solid: {hits: 1.62, through: -1.94, seen_for: 1.06, detectable: 0.79, distance: -0.28, constant: -1.94}
  not a bridge or rail: {peak: 1.06, less_beside: -0.43, above_road: -3.26, path_error: -0.57, constant: 1.47}
moving:
  in the way: {intrusion: 0.97, near_edge: -1.56, strayed: 0.76, path_error: -0.14, edge_speed_error: 1.68,
    constant: 0.29}
  not leaving: {intrusion: 1.25, near_edge: -0.49, near_edge_speed: 0.41, path_error: -0.14, constant: 3.93}
  exists: {existence: 0.15, seen_for: 1.55, unseen_for: -0.54, detectable: 0.5, constant: 0.09}
