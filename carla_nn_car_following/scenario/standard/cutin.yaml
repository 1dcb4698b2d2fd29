# A slow car crosses the lane line at t = 3 s, at a gap of 15 m for an ego that held its speed.
name: cutin
description: After 3 s, a slow car cuts in between the ego and the lead.
duration: 30
road:
  guard_rails: true
  segments:
    - {straight: 100}
    - {arc: 150, radius: 250}
    - {straight: 50}
    - {arc: 200, radius: -300}
ego: {speed: 16.67}
vehicles:
  - {clearance: 20.75, speed: 16.67}
  - lane: -1
    clearance: 35.77
    speed: 8.33
    events:
      - {at: 2, lane: 0, over: 2}
