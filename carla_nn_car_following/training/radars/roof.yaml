# A radar on the roof. It sees only the top of a near lead.
mount: {x: 1.8, z: 1.5}
beams: [{fov: 40, vertical_fov: 9, range: 120, azimuth_noise: 0.1}]
range_noise: 0.1
doppler_noise: 0.05
