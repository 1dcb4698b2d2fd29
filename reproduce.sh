#!/usr/bin/env bash
# ./reproduce.sh            remakes the shipped nets and the dataset in data/
# ./reproduce.sh figures    measures the figures of README.md and the docs; see figures --help
set -euo pipefail
cd "$(dirname "$0")"

if [ "${1:-}" = figures ]; then
  ./main.sh test --version >/dev/null  # installs the extras, which mpc needs
  exec .venv/bin/python benchmarks/figures.py "${@:2}"
elif [ $# -gt 0 ]; then
  sed -n '2,3s/^# //p' "$(basename "$0")" >&2
  exit 2
fi

# Training seeds lie far above the reported ones.
./main.sh --mode collect --seed 1000000 --selector rule
rounds=(--seed 1000000 --rounds 2 --epochs 120 --train-batch 512 --jobs 2)
./main.sh --mode train "${rounds[@]}" --episodes 1600
./main.sh --mode train "${rounds[@]}" --episodes 800 --teacher mpc
./main.sh --mode verify
