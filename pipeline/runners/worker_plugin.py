"""Beam imports this in each cluster worker as it starts, through --beam_plugins."""

import os

from pipeline.process import export_s3_flags
from pipeline.runners.beam_internals import flags_of_this_worker

os.environ.setdefault("TOKENIZERS_PARALLELISM", "false")  # there is a worker for each core
export_s3_flags(flags_of_this_worker())
