#!/usr/bin/env bash
# Makes .venv on first use and passes its arguments to main.py.
# `./main.sh test` runs the tests, and `./main.sh install mpc` adds an extra.
set -euo pipefail
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export ACC_LAUNCHER=$0
exec "${PYTHON:-python3}" "$here/bootstrap.py" "$@"
