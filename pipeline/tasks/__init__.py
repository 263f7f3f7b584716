"""The kinds of dataset that `corpusmill build` makes. A new one is a module, and a line here."""

from pipeline.tasks import classify, dialogue, pretraining, roberta, windows
from pipeline.tasks.task import Task

TASKS: dict[str, type[Task]] = {
    "roberta": roberta.Roberta,
    "gpt": pretraining.Gpt,
    "unilm": pretraining.Unilm,
    "dialogue": dialogue.Dialogue,
    "classify": classify.Classify,
    "windows": windows.Windows,
}
