#!/usr/bin/env bash
# Runs the tests that need PyTorch, which is a download of several GB, and the collator's against
# fastNLP and Paddle. One downloads a small model. Arguments go to pytest.
# Two more of the collator's backends run on request:
#   CORPUSMILL_TEST_JITTOR=1            needs g++, and minutes to compile itself the first time
#   CORPUSMILL_TEST_ONEFLOW=python3.10  the last Python that it has a build for; 2 GB to download
set -euo pipefail
source "$(dirname "$0")/environment.sh"
use_environment test web frameworks
cd "$ROOT"
main=$(python -c 'import sys; print(sys.prefix)')
packages='import sysconfig; print(sysconfig.get_path("purelib"))'

# These pin old versions of packages that we use, so each set has an environment of its own.
side_environment() { # name, interpreter, requirements
  local venv=$main/side/$1
  [[ $(cat "$venv/.installed" 2>/dev/null) != "$*" ]] || return 0
  "$2" -m venv --clear "$venv"
  if [[ $2 == python ]]; then # it sees the main environment's packages, behind its own
    python -c "$packages" >"$("$venv/bin/python" -c "$packages")/main.pth"
  fi
  "$venv/bin/pip" install --quiet --no-warn-conflicts "${@:3}"
  echo "$*" >"$venv/.installed"
}

ran=
run() { # Status 5 means that no test was selected, which -k may rightly cause in some of the runs.
  if "$@"; then ran=1; else (($? == 5)); fi
}

collator=tests/frameworks/test_collator
run pytest tests/frameworks --numprocesses 2 --dist worksteal -m "" \
  --ignore="$collator"_{fastnlp,paddle,jittor,oneflow}.py \
  --ignore=tests/frameworks/test_datatrove.py "$@"

side_environment datatrove python datatrove==0.10.1 spacy
run env PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$main/side/datatrove/bin/python" -m pytest \
  tests/frameworks/test_datatrove.py "$@"

side_environment oldest python 'transformers~=4.57.0' 'datasets~=4.0'
# The main environment's pytest plugins would look for their packages in this one.
run env USE_TF=0 PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 "$main/side/oldest/bin/python" -m pytest \
  tests/frameworks/test_packed_articles.py "$@"

side_environment fastnlp python fastNLP==1.0.1 'paddlepaddle~=3.3' 'setuptools<81'
run "$main/side/fastnlp/bin/python" -m pytest "$collator"_paddle.py "$@"
# Left to itself, fastNLP would import parts of Paddle that are long gone.
run env FASTNLP_BACKEND=torch "$main/side/fastnlp/bin/python" -m pytest "$collator"_fastnlp.py "$@"

side_environment s3 python s3fs boto3
from_conda weed seaweedfs
run "$main/side/s3/bin/python" -m pytest -m cluster \
  tests/cluster/test_far_stores.py::test_a_dataloaders_workers_read_a_url \
  tests/cluster/test_trainers_on_stores.py "$@"

if [[ -n ${CORPUSMILL_TEST_JITTOR:-} ]]; then
  side_environment jittor python jittor==1.3.8.5 # later ones demand NumPy 1
  config=$(python -c 'import sys; print(sys.base_prefix)')/bin/python3-config
  # Without the first two, importing it downloads MKL and CUDA.
  run env use_mkl=0 nvcc_path= use_mpi=0 python_config_path="$config" \
    "$main/side/jittor/bin/python" -m pytest "$collator"_jittor.py "$@"
else
  echo "SKIPPED ${collator}_jittor.py: runs on request, with CORPUSMILL_TEST_JITTOR=1"
fi

if [[ -n ${CORPUSMILL_TEST_ONEFLOW:-} ]]; then
  side_environment oneflow "$CORPUSMILL_TEST_ONEFLOW" oneflow==0.9.0 'numpy<2' pytest \
    nvidia-cudnn-cu11==8.5.0.96 nvidia-cublas-cu11==11.10.3.66 # it links to them, even on a CPU
  nvidia=$("$main/side/oneflow/bin/python" -c "$packages")/nvidia
  run env LD_LIBRARY_PATH="$nvidia/cudnn/lib:$nvidia/cublas/lib" \
    "$main/side/oneflow/bin/python" -m pytest --noconftest "$collator"_oneflow.py "$@"
else
  echo "SKIPPED ${collator}_oneflow.py: runs on request, with CORPUSMILL_TEST_ONEFLOW=python3.10"
fi
[[ -n $ran ]]
