"""The kinds of dataset that `corpusmill build` makes. A new one is a module, and a line here."""

from pipeline.tasks.chat import Chat
from pipeline.tasks.classify import Classify
from pipeline.tasks.dialogue import Dialogue
from pipeline.tasks.gpt import Gpt, Unilm
from pipeline.tasks.roberta import Roberta
from pipeline.tasks.task import Task
from pipeline.tasks.text import Text
from pipeline.tasks.windows import Windows

TASKS: dict[str, type[Task]] = {
    "roberta": Roberta,
    "gpt": Gpt,
    "chat": Chat,
    "unilm": Unilm,
    "text": Text,
    "dialogue": Dialogue,
    "classify": Classify,
    "windows": Windows,
}
