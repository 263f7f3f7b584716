# Sourced by the other scripts: makes .venv with corpusmill in it, and puts it on the PATH.
# PYTHON chooses the interpreter. CORPUSMILL_VENV puts the environment elsewhere.
# CORPUSMILL_UV names a uv to install with, which is faster than pip but ignores its settings.

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)

install_packages() { # into the environment that is first on the PATH
  if [[ -n ${CORPUSMILL_UV:-} ]]; then
    "$CORPUSMILL_UV" pip install --quiet --python "$(command -v python)" "$@"
  else
    pip install --disable-pip-version-check "$@" | show_progress
  fi
}

show_progress() { # names each package that pip fetches, and ticks while pip is silent
  local line status began=$SECONDS
  while true; do
    IFS= read -r -t 10 line && status=0 || status=$?
    if ((status > 128)); then
      echo "  still at it, after $((SECONDS - began)) s"
    elif ((status)); then
      return 0
    elif [[ $line =~ ^Collecting\ ([A-Za-z0-9_.-]+) ]]; then
      echo "  fetching ${BASH_REMATCH[1]}"
    elif [[ $line == "Installing collected"* ]]; then
      echo "  unpacking them"
    fi
  done
}

use_environment() { # with these extras
  local venv=${CORPUSMILL_VENV:-$ROOT/.venv} extra extras=() wanted is_stale=
  if [[ ! -x $venv/bin/pip ]]; then
    echo "Making a Python environment in $venv." >&2
    "${PYTHON:-python3}" -m venv "$venv"
  fi
  export PATH=$venv/bin:$PATH
  # A stamp for each extra says which checkout and setup.py it was installed from.
  wanted="$ROOT $(cksum <"$ROOT/setup.py")"
  for extra in "" "$@"; do
    if [[ $(cat "$venv/.installed-$extra" 2>/dev/null) != "$wanted" ]]; then
      is_stale=yes
      extras+=($extra)
    fi
  done
  if [[ $is_stale ]]; then
    echo "Installing corpusmill into $venv. Later runs skip this." >&2
    (cd "$ROOT" && IFS=, && install_packages --editable ".${extras+[${extras[*]}]}" >&2)
    for extra in "" "$@"; do
      echo "$wanted" >"$venv/.installed-$extra"
    done
  fi
}

TEST_TOOLS=${XDG_CACHE_HOME:-$HOME/.cache}/corpusmill/test-tools
from_conda() { # program, package: for the tests, if it is missing
  PATH=$PATH:$TEST_TOOLS/$1/bin
  command -v "$1" >/dev/null || micromamba create --quiet --yes -p "$TEST_TOOLS/$1" -c conda-forge "$2"
}

# The extras that a build's arguments need.
extras_for() {
  local web='\.warc|html|--format[= ]warc|--language|--score'
  [[ ! $* =~ $web ]] || echo web
  [[ $* != *s3://* ]] || echo s3
  [[ $* != *gs://* ]] || echo gcp
}
