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
training=(--mode train --seed 1000000 --epochs 120 --train-batch 512 --jobs 2)
./main.sh "${training[@]}" --rounds 2 --episodes 1200
./main.sh "${training[@]}" --rounds 2 --episodes 800 --teacher mpc

# Search for failures, train the selector on them and on fresh scenes, and search again on new seeds.
sensors=(--lane camera --radar production)
mkdir -p out
rm -rf out/search-[1-6] out/search-[1-6].txt
for round in 1 2 3 4 5 6; do
  ./main.sh --mode falsify --controller nn-mpc "${sensors[@]}" --runs 1100 --seed $((1000000 + 10000 * round)) \
    --jobs 2 --out "out/search-$round" | tee "out/search-$round.txt"
  found="out/search-$round/falsify/nn-mpc"
  if [ "$round" = 6 ] || [ ! -e "$found/findings.csv" ]; then break; fi
  ./main.sh "${training[@]}" "${sensors[@]}" --nets selector --rounds 1 --episodes 1000 --hard-cases "$found"
done
./main.sh --mode verify

echo "The failures that each search found:"
grep -E '^(Found|The collisions that) ' out/search-[1-6].txt
