#!/usr/bin/env bash
# `corpusmill build ARGUMENTS` on Dataflow. See docs/clusters.md.
#   ./run_dataflow.sh roberta --project P --region R --temp_location gs://... \
#     --input gs://... --output gs://...
set -euo pipefail
source "$(dirname "$0")/environment.sh"
use_environment gcp $(extras_for "$@")
exec corpusmill build "$@" ${1:+--runner DataflowRunner}
