/**:
  ros__parameters:
    format_version: 2
    headway: 1.2
    lane: camera
    radar: production
    selector: rule
    max_lateral_accel: 2.5
