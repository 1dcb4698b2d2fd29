# 1111 ticks from 0.6 to 25.0 m/s (carla)
# RMS error of the fit 0.00 m/s², of 'model3' 0.00 m/s²
# their steady accelerations lie 0.00 m/s² apart (RMS)
name: calibrated-carla
drive: 3.85
boost: 13.99
drag: 5.13
drag_speed: 12.0
drag_relief: 4.91
braking: 5.3
grip: 8.0
power: 110.0
rolling: 0.0
aero: 0.00022
delay: 0.0
lag: 0.1
reflections:
- type: car
  depth: 0.8
  share: 0.94
- type: van
  depth: 0.8
  share: 0.95
- type: truck
  depth: 0.8
  share: 0.97
- type: motorcycle
  depth: 0.8
  share: 0.94
- type: bicycle
  depth: 0.75
  share: 0.93
- type: pedestrian
  depth: 0.17
  share: 0.99
