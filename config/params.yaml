# Every parameter at its default. Flags and launch arguments override this file.
# A value here overrides a scenario's or a suite's own value. So those values are commented out.
# docs/reference.md says more about each parameter.
/**:
  ros__parameters:
    format_version: 2

    # the drive
    # scenario: decelerate      # constant, decelerate, emergency, cutin, all, or a file
    # duration: auto            # [s] length of a run
    # dt: 0.05                  # [s] length of one simulation step (a tick)
    # seed: 0                   # seed of the random numbers
    # initial_speed: auto       # [m/s] the ego's speed at the start
    # lead_distance: auto       # [m] gap to the lead at the start
    # lead_trace: ""            # a recording whose speed the lead replays
    lead_column: ""             # the recording's column that holds the lead's speed
    time_column: ""             # the recording's column that holds the time
    lead_vehicle: ""            # the vehicle to replay, if the recording holds several
    follower: ""                # use only the real followers whose name contains this text, such as BMW
    speed_unit: ""              # unit of a recording's speeds, if the recording does not state it
    time_unit: ""               # unit of a recording's times, if the recording does not state it
    log_columns: ""             # a radar log's own column names, as in 'x=range,v_rel=rate (km/h)'
    # traffic: 0                # number of background cars
    traffic_style: calm         # how the background cars drive
    # friction: 1.0             # grip of the tyres, where 1 is a dry road
    out: out                    # folder for plots and other output
    realtime: false             # slow the embedded simulator down to real time
    fast: false                 # run CARLA or the ROS node as fast as possible, and not in real time

    # the controller
    controller: auto            # classic, nn, idm, mpc, nn-mpc, reference, or a file
    perception: auto            # how the controller finds the lead
    selector: auto              # what picks the radar tracks that are obstacles
    supervisor: auto            # the safety rules that can overrule the controller
    # steering: lane            # how the ego steers
    models_dir: models          # folder of the nets
    # v_set: auto               # [m/s] the set speed, which the ego keeps on a free road
    v_set_margin: 2.0           # [m/s] how far an automatic set speed is above the initial speed
    # headway: 1.2              # [s] the time gap to keep to the lead
    # d0: 5.0                   # [m] the desired gap at rest (centre to centre)
    # max_lateral_accel: 3.0    # [m/s2] highest lateral acceleration in a bend
    kp: 0.35                    # [1/s2] the classic ACC's gain on the gap error
    kv: 1.5                     # [1/s] the classic ACC's gain on the relative speed
    k_speed: 1.0                # [1/s] gain on the difference between the set speed and the ego's speed
    k_throttle: 0.25            # [s2/m] throttle for each m/s2 of acceleration that the classic ACC asks for
    k_brake: 0.35               # [s2/m] brake for each m/s2 of deceleration that the classic ACC asks for
    k_feedforward: 0.03         # [s/m] throttle that the classic ACC adds for each m/s of speed

    # vehicle and sensors
    # vehicle: model3           # the ego: model3, sedan, or a file from --mode calibrate
    # decel_limit: auto         # [m/s2] highest deceleration of the ego in the embedded simulator
    # pedal_gain: 1.0           # factor on the ego's pedals in the embedded simulator
    # extra_delay: 0.0          # [s] extra delay of the ego's pedals in the embedded simulator
    # radar: standard           # standard, automotive, production, or a .yaml file
    # lane: map                 # how the ego knows its lane: map, camera or none
    radar_fov: 30.0             # [deg] horizontal field of view of the standard radar
    radar_vertical_fov: 4.0     # [deg] vertical field of view of the radar
    radar_range: 100.0          # [m] range of the standard radar
    radar_x: auto               # [m] how far the radar is ahead of the ego's centre
    radar_z: auto               # [m] height of the radar above the road
    sensors: ""                 # more sensors, as a comma list of camera, gnss and imu
    jpeg_quality: auto          # JPEG quality to which camera images are compressed

    # CARLA
    backend: auto               # the simulator
    host: ""                    # address of the CARLA server
    port: 2000                  # port of the CARLA server
    timeout: 4.0                # [s] longest wait for an answer from CARLA
    # town: Town03              # the map in CARLA
    spawn_index: 0              # the first spawn point to try
    weather: ClearNoon          # a weather preset of CARLA
    fog: auto                   # [%] density of the fog
    rain: auto                  # [%] strength of the rain
    sun_altitude: auto          # [deg] angle of the sun above the horizon
    follow: true                # let the view in CARLA's window follow the ego
    rendering: true             # let the CARLA server draw the scene
    tm_port: auto               # port of CARLA's Traffic Manager

    # collect and train
    data_dir: data              # folder of datasets, training logs and eval results
    train_epochs: 60            # epochs of the control net's last training
    train_lr: 0.005             # learning rate at the start of training
    train_batch: 256            # frames in one training step (the batch size)
