#!/usr/bin/env bash
# `corpusmill build ARGUMENTS` on Flink. With --flink_master HOST:PORT, on that cluster.
# Without, on one that is started here for the run. It needs Java and Maven: see docs/clusters.md.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
use_environment flink $(extras_for "$@")
exec corpusmill build "$@" ${1:+--runner FlinkRunner}
