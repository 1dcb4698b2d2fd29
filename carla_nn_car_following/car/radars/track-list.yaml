# A production radar that reports tracks, as `--mode replay` assumes it. Each track counts as one return.
mount: {x: 2.3, z: 0.5}
beams:
  - {fov: 100, vertical_fov: 4, range: 200, azimuth_noise: 0.3, points_per_second: 1280}
has_elevation: false
range_noise: 0.15
doppler_noise: 0.1
delay: 0.05
aligns_itself: true  # and the errors of a track last, so that they would pass for a misalignment
