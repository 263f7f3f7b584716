# Sourced by the other scripts: makes .venv with corpusmill in it, and puts it on the PATH.
# PYTHON chooses the interpreter. CORPUSMILL_VENV puts the environment elsewhere.
# CORPUSMILL_UV names a uv to install with, which is faster than pip but ignores its settings.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

install_packages() { # into the environment that is first on the PATH
  if [[ -n ${CORPUSMILL_UV:-} ]]; then
    "$CORPUSMILL_UV" pip install --quiet --python "$(command -v python)" "$@"
  else
    pip install --quiet "$@"
  fi
}

use_environment() {
  local venv=${CORPUSMILL_VENV:-$ROOT/.venv} extra extras=() wanted
  if [[ ! -x $venv/bin/pip ]]; then
    "${PYTHON:-python3}" -m venv "$venv"
  fi
  export PATH=$venv/bin:$PATH
  # A stamp for each extra says which checkout and setup.py it was installed from.
  wanted="$ROOT $(cksum <"$ROOT/setup.py")"
  for extra in "$@"; do
    [[ $(cat "$venv/.installed-$extra" 2>/dev/null) == "$wanted" ]] || extras+=("$extra")
  done
  if ((${#extras[@]})); then
    echo "Installing corpusmill into $venv. The first time, this takes a few minutes." >&2
    (cd "$ROOT" && IFS=, && install_packages --editable ".[${extras[*]}]" >&2)
    for extra in "${extras[@]}"; do
      echo "$wanted" >"$venv/.installed-$extra"
    done
  fi
}

TEST_TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/corpusmill/test-tools
from_conda() { # program, package: for the tests, if it is missing
  PATH=$PATH:$TEST_TOOLS/$1/bin
  command -v "$1" >/dev/null || micromamba create --quiet --yes -p "$TEST_TOOLS/$1" -c conda-forge "$2"
}

# The extras that the URLs among the arguments need.
storage_extras() {
  [[ $* != *s3://* ]] || echo s3
  [[ $* != *gs://* ]] || echo gcp
}
