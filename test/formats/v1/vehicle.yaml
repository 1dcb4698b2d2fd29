name: measured
drive: 4.1
braking: 6.5
lag: 0.15
