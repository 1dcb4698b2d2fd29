#!/usr/bin/env bash
# Remakes the shipped nets and the files in data/. Training seeds lie far above the reported ones, 0 to 19.
set -euo pipefail
cd "$(dirname "$0")"
./main.sh --mode collect --seed 1000000
./main.sh --mode train --seed 1000000 --epochs 120 --jobs 2
./main.sh --mode train --seed 1000000 --teacher mpc --jobs 2
./main.sh --mode verify
./main.sh --mode eval --scenario all --seeds 20 --controller classic,nn
