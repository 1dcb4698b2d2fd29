# A van swerves out of our lane in a bend, and uncovers a stopped truck.
name: van-reveals-truck
duration: 14
road:
  guard_rails: true
  segments:
    - {straight: 60}
    - {arc: 400, radius: -300}
ego: {speed: 20, set_speed: 22}
vehicles:
  - type: van
    clearance: 27
    speed: 20
    events:
      - {at: 3.5, lane: 1, over: 2.5}
  - {type: truck, clearance: 158, speed: 0}
  - {lane: -1, clearance: 22, speed: 15}
