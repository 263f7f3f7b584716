#!/usr/bin/env bash
# Runs the tests. Arguments go to pytest: `-m slow` runs the slow ones, `-m network` those that
# download something, and `-n 0` runs them in one process.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
use_environment tensorflow test web
cd "$ROOT"
exec pytest --numprocesses 2 --dist worksteal "$@"
