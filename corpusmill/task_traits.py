"""What sets each task's datasets apart. Other code asks here, and never compares a task's name."""

from dataclasses import dataclass, replace
from typing import Literal

Objective = Literal["mlm", "lm", "unilm"]  # as bert4keras names their losses


@dataclass(frozen=True, kw_only=True)
class Traits:
    """The defaults are for a task that is not listed, whose loaders give its features as stored.

    Code is named as "module:name", and imported where it is used, since it needs NumPy.
    """

    # Makes a loader's `Batches`. Its keyword arguments are the task's own.
    batches: str = "corpusmill.batching.streamed:stored_batches"
    # Says what a trainer sees of `token_ids`. This one changes only records that have masks.
    converter: str = "corpusmill.records.converters:MaskedTokens"
    objective: Objective | None = None  # None unless it is for a language model
    is_mixable: bool = False
    is_text: bool = False  # rather than tokens
    is_stream: bool = False  # of tokens, which the loaders cut without regard to the records
    has_rounds: bool = False  # of a dialogue, in each record
    has_replies: bool = False  # which alone have labels, in a chat template's text
    mixes_as: str | None = None  # another task, whose datasets it can be mixed with
    format_version: int = 1  # the first that has it

    @property
    def is_framed(self) -> bool:
        """Whether its records can be between special tokens."""
        return not (self.is_stream or self.has_replies)

    @property
    def is_masked(self) -> bool:
        return self.objective == "mlm"

    @property
    def is_causal(self) -> bool:
        return self.objective == "lm"

    @property
    def is_seq2seq(self) -> bool:
        return self.objective == "unilm"


def _language_model(objective: Objective, converter: str) -> Traits:
    return Traits(
        batches="corpusmill.tasks.pretraining:pretraining_batches",
        converter=f"corpusmill.records.converters:{converter}",
        objective=objective,
        is_mixable=True,
    )


TRAITS = {
    "roberta": _language_model("mlm", "MaskedTokens"),
    "gpt": _language_model("lm", "NextTokens"),
    "chat": replace(
        _language_model("lm", "Replies"), has_replies=True, mixes_as="gpt", format_version=3
    ),
    "unilm": _language_model("unilm", "SecondSegment"),
    "text": Traits(is_text=True, is_mixable=True),
    "dialogue": Traits(
        batches="corpusmill.tasks.dialogue.masked_dialogues:DialogueBatches", has_rounds=True
    ),
    "classify": Traits(batches="corpusmill.tasks.classify.labelled_rows:labelled_batches"),
    "windows": Traits(batches="corpusmill.tasks.windows.cutting:WindowBatches", is_stream=True),
}


def traits_of(task: str) -> Traits:
    """
    >>> traits_of("gpt").is_causal, traits_of("one of your own").is_mixable
    (True, False)
    """
    return TRAITS.get(task) or Traits()


def mixable_tasks() -> list[str]:
    """
    >>> mixable_tasks()
    ['roberta', 'gpt', 'chat', 'unilm', 'text']
    """
    return [task for task, traits in TRAITS.items() if traits.is_mixable]
