/**:
  ros__parameters:
    host: ""
    headway: 1.5
    initial_speed: auto
    v_set: 25.0
    radar: automotive
