# A bumper radar that measures no elevation.
mount: {x: 2.3, y: 0.2, z: 0.5}
beams:
  - {fov: 20, vertical_fov: 6, range: 180, points_per_second: 2000, azimuth_noise: 0.2}
  - {fov: 100, vertical_fov: 10, range: 50, points_per_second: 1000, azimuth_noise: 0.6}
range_noise: 0.2
doppler_noise: 0.1
has_elevation: false
lost_share: 0.05
ghost_rate: 1.5
delay: 0.1
yaw_error: 0.5
pitch_error: 0.5
dive: 0.3
