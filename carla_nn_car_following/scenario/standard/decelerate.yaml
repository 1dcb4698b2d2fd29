name: decelerate
description: After 3 s, the lead brakes gently (1.5 m/s2) until it drives at 5 m/s.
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
  - clearance: 20.75
    speed: 16.67
    events:
      - {at: 3, speed: 5, rate: 1.5}
