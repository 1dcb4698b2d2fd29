# Every parameter at its default. Flags and launch arguments override this file.
# Every value here counts. Those that a scenario or a suite may decide are commented out.
/**:
  ros__parameters:
    format_version: 2

    # the drive
    # scenario: decelerate      # a built-in name, 'all', a .yaml or .xosc file, or a folder
    # duration: auto            # [s] auto: the scenario's own
    # dt: 0.05                  # [s] length of a tick
    # seed: 0                   # seed of all that is random
    # initial_speed: auto       # [m/s] of the ego and cars that start as fast
    # lead_distance: auto       # [m] starting gap to the lead
    # lead_trace: ""            # a recording whose speed the lead replays (a folder for a suite)
    lead_column: ""             # the recording's speed column, if it has several
    time_column: ""             # the recording's time column, if its name does not tell
    lead_vehicle: ""            # the vehicle to replay, if the recording holds several
    follower: ""                # use only the real followers that have this in their name, such as BMW
    speed_unit: ""              # of a recording that states none that we know
    time_unit: ""               # of a recording whose time column states none
    log_columns: ""             # a radar log's own column names, as in 'x=range,v_rel=rate (km/h)'
    # traffic: 0                # background cars
    traffic_style: calm         # how background cars drive
    # friction: 1.0             # tyre grip, as a share of a dry road's
    out: out                    # folder for plots and other output
    realtime: false             # keep real time on the embedded simulator
    fast: false                 # do not keep real time in CARLA or the ROS node

    # the controller
    controller: auto            # classic, nn, idm, mpc, nn-mpc, reference, FILE.py:Class, FILE.npz or FILE.onnx; in eval a comma list, or a FOLDER
    perception: auto            # auto: radar for nets, else truth; or FILE.py:Class
    selector: auto              # what picks the obstacles; auto: the net; or FILE.py:Class
    supervisor: auto            # the safety rules; auto: on for cascades
    # steering: lane            # follow the lane, or the lead's trail
    models_dir: models          # the nets' folder; without a local 'models', the shipped ones
    # v_set: auto               # [m/s] auto: the scenario's, else initial speed + margin
    v_set_margin: 2.0           # [m/s] set speed over the initial speed
    # headway: 1.2              # [s] time gap
    # d0: 5.0                   # [m] desired gap at rest; 4.25 is contact
    # max_lateral_accel: 3.0    # [m/s2] a supervised car slows for bends to this
    kp: 0.35                    # [1/s2] gain on the gap error
    kv: 1.5                     # [1/s] gain on the relative speed
    k_speed: 1.0                # [1/s] gain on the set-speed error
    k_throttle: 0.25            # [s2/m] throttle for each m/s2 asked
    k_brake: 0.35               # [s2/m] brake for each m/s2 asked
    k_feedforward: 0.03         # [s/m] throttle for each m/s of speed

    # vehicle and sensors
    # vehicle: model3           # model3, sedan, or a file from --mode calibrate
    # decel_limit: auto         # [m/s2] clamp on the embedded car's deceleration
    # pedal_gain: 1.0           # scales the embedded car's pedals, unknown to the controller
    # extra_delay: 0.0          # [s] delays the embedded car's pedals, unknown to the controller
    # radar: standard           # a built-in data sheet, or FILE.yaml
    # lane: map                 # what the car knows of its lane
    radar_fov: 30.0             # [deg] width of the standard radar's cone
    radar_vertical_fov: 4.0     # [deg] height of the radar's cone
    radar_range: 100.0          # [m] reach of the standard radar
    radar_x: auto               # [m] the radar ahead of the car's middle; auto: its data sheet's
    radar_z: auto               # [m] the radar above the road; auto: its data sheet's
    sensors: ""                 # more sensors, a comma list of camera, gnss, imu
    jpeg_quality: auto          # pass camera frames through JPEG; auto: do not

    # CARLA
    backend: auto               # auto: carla if a host is given
    host: ""                    # address of the CARLA server
    port: 2000                  # its port; the next one must be open too
    timeout: 4.0                # [s] longest wait for an answer from the server
    # town: Town03              # CARLA's map, or FILE.xodr on either backend; unless given, only the standard scenarios use it
    spawn_index: 0              # first spawn point to try
    weather: ClearNoon          # a CARLA preset; it changes the picture only
    fog: auto                   # [%] fog density; auto: the preset's
    rain: auto                  # [%] precipitation; auto: the preset's
    sun_altitude: auto          # [deg] auto: the preset's
    follow: true                # the spectator follows the ego
    rendering: true             # the server draws the scene
    tm_port: auto               # port of the Traffic Manager; auto: a free one

    # collect and train
    data_dir: data              # folder of datasets, training logs and eval tables
    train_epochs: 60            # epochs, of 50 steps or more, in the last control fit (x4 for mpc); other fits take fewer
    train_lr: 0.005             # Adam's first learning rate
    train_batch: 256            # frames in a step
