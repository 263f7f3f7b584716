# A worker image for Flink or Dataflow. It has never been built: see docs/clusters.md.
# The base image must have the launcher's versions of Python and Beam.
ARG PYTHON=3.11
ARG BEAM=2.77.0
FROM apache/beam_python${PYTHON}_sdk:${BEAM}

# The launcher's version, which `pip show tokenizers` prints. A worker refuses any other.
ARG TOKENIZERS
COPY setup.py pyproject.toml README.md /tmp/corpusmill/
COPY corpusmill /tmp/corpusmill/corpusmill
COPY transforms /tmp/corpusmill/transforms
COPY pipeline /tmp/corpusmill/pipeline
RUN pip install --no-cache-dir "/tmp/corpusmill[gcp,s3,web]" "tokenizers==${TOKENIZERS:?}" \
    && rm -r /tmp/corpusmill
