name: constant
description: The lead holds its speed.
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
