#!/usr/bin/env bash
# Runs the tests that need Flink, an S3 server or Google's clients. Arguments go to pytest.
# Programs that are missing are installed, through micromamba and Go, into the user's cache.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
use_environment tensorflow test web flink s3 gcp

export PATH=$PATH:$TEST_TOOLS/bin
from_conda java openjdk=17
from_conda mvn maven
from_conda weed seaweedfs

# fake-gcs-server, and the program that starts a worker in Beam's image, on Flink and on Dataflow
# alike. They are built as one module, so that Google's libraries are compiled once.
beam=$(python -c 'from importlib.metadata import version; print(version("apache-beam"))')
if [[ ! -x $TEST_TOOLS/bin/beam-boot-$beam ]]; then
  from_conda go go
  gcs=github.com/fsouza/fake-gcs-server boot=github.com/apache/beam/sdks/v2/python/container
  module=$(mktemp -d)
  go -C "$module" mod init tools
  go -C "$module" get "$gcs@v1.56.1" "$boot@v$beam"
  # Optimizing would take longer than these programs ever run.
  go -C "$module" build -gcflags "all=-N -l -dwarf=false" -o "$TEST_TOOLS/bin/" "$gcs" "$boot"
  mv "$TEST_TOOLS/bin/container" "$TEST_TOOLS/bin/beam-boot-$beam"
  rm -r "$module"
fi

# Most of a small job's time goes to starting Java, and these take a fifth off that.
export JDK_JAVA_OPTIONS="-XX:+UseSerialGC -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote"
cd "$ROOT"
exec pytest --numprocesses 2 --dist worksteal -rfEs -m cluster tests/cluster "$@"
