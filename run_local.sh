#!/usr/bin/env bash
# With arguments: `corpusmill build ARGUMENTS` on this machine.
# Without: builds the bundled sample into out/sample, and shows some of its records.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
use_environment $(extras_for "$@")

if (($#)); then
  exec corpusmill build "$@"
fi
cd "$ROOT"
corpusmill build roberta --input examples/sample.jsonl --output out/sample \
  --sequence_length 64 --overwrite
echo
corpusmill inspect out/sample
