# A radar in the bumper that measures no elevation.
mount: {x: 2.3, z: 0.5}
beams:
  - {fov: 24, vertical_fov: 5, range: 160, azimuth_noise: 0.25, points_per_second: 1200}
  - {fov: 80, vertical_fov: 8, range: 50, azimuth_noise: 0.8, points_per_second: 800}
has_elevation: false
range_noise: 0.3
doppler_noise: 0.15
lost_share: 0.15
ghost_rate: 1
delay: 0.1
yaw_error: 1
pitch_error: 0.5
