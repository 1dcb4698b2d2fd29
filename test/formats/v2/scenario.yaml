name: every-key
description: "The keys that version 2 added: <b>, $x & 中文"
tags: [sample, mixed]
duration: 60
until: {not_before: 10, after_events: 5}
road:
  guard_rails: true
  lane_width: 3.25
  lanes_left: 2
  segments: [{straight: 80, grade: 0.02}, {spiral: 60, radius: 300}, {arc: 100, radius: 300, grade: -0.01}]
  overhead: [{at: 120, type: sign}]
ego:
  speed: 15
  set_speed: 18
  pivot: 1.4
  events: [{at: 2, headway: 1.8}, {when_ttc_below: 2, pedal: -0.3, over: 1}, {after_end: 1, resume: true}]
vehicles:
  - name: $bus
    type: bus
    lane: 2
    clearance: 40
    speed: 12
    pivot: 3
    path_speed: true
    max_decel: 3
    events:
      - {name: merge, when_distance_below: 35, between: pivots, delay: 0.5, lane: 1, shape: sine, lateral_speed: 1}
      - {name: slow, after: 1, relative_speed: -8, speed_over: 1}
      - {after_end: 2, since: "merge, slow", not_before: 5, offset: -0.5, shape: cubic, lateral_accel: 0.5}
  - type: pedestrian
    heading: 90
    offset: -4
    clearance: 200
    speed: 0
    events: [{when_time_gap_below: 8, on_change: true, offset: 8, shape: linear, lateral_speed: 1.4}]
  - type: bicycle
    lane: -1
    clearance: 300
    speed: -5
    events:
      - {name: seen, when_distance_below: 100, direct: true, follower: $bus}
      - {name: drift, when_clearance_below: 60, since: seen, offset: -0.8, speed: -2, over: 6}
      - {after: 2, speed: -4, stops: drift}
faults: [{type: blind, at: 3, over: 0.2}]
params: {radar: automotive}
expect: {min_clearance: {min: 1}}
