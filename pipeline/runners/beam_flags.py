"""Checking the flags that pass through to Beam, which by itself ignores those it does not know."""

from argparse import ArgumentParser
from itertools import pairwise
from typing import Any

from apache_beam.options.pipeline_options import PipelineOptions

from pipeline.arguments import Parser, unknown_flag
from pipeline.runners.beam_internals import flag_parser


class FlinkBatchOptions(PipelineOptions):
    """Flags that only Beam's Java half declares, and that bear on a batch job."""

    @classmethod
    def _add_argparse_args(cls, parser: Any) -> None:
        parser.add_argument("--execution_mode_for_batch")
        parser.add_argument("--number_of_execution_retries", type=int, default=3)
        parser.add_argument("--load_balance_bundles", action="store_true", default=None)
        parser.add_argument("--flink_conf_dir")


def _parser() -> ArgumentParser:
    parser = flag_parser(Parser, "corpusmill build TASK")
    # Beam's needs a value, and takes even "false" for true.
    parser.add_argument("--dry_run", nargs="?", const="true", default="false", type=str.lower)
    return parser


def is_beam_flag(flag: str) -> bool:
    return flag in _parser()._option_string_actions and flag != "--help"


def beam_options(flags: list[str]) -> PipelineOptions:
    if not flags:
        return PipelineOptions([])
    known, unknown = _parser().parse_known_args(flags)
    if unknown:
        raise unknown_flag(unknown[0])
    rest = [
        "--dry_run=" if flag == "--dry_run" and following.startswith("--") else flag
        for flag, following in pairwise([*flags, "--"])
    ]
    return PipelineOptions(rest, dry_run=known.dry_run not in ("false", "no", "0", ""))
