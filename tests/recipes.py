"""A folder with a recipe and its inputs, and what a run of it said."""

import json
import shutil

from tests.corpora import json_lines, made_up_articles, write


class Kitchen:
    """Three sources, of which the second and third each copy five articles of the one before."""

    def __init__(self, folder, vocab, command):
        self.folder, self.output, self._command = folder, folder / "out", command
        texts = made_up_articles(90)
        self.texts = {"wiki": texts[:60], "novel": texts[55:80], "news": texts[75:]}
        for name, own in self.texts.items():
            write(folder / name / "a.jsonl", json_lines(own))
        shutil.copy(vocab, folder / "vocab.txt")
        self.keys = {"task": "gpt", "output": "out", "vocab": "vocab.txt", "sequence_length": 48}
        self.sources = {name: {"input": name} for name in self.texts}

    def write(self, **keys):
        """JSON is YAML too."""
        self.keys |= keys
        recipe = self.keys | {"sources": self.sources}
        return write(self.folder / "recipe.yaml", json.dumps(recipe, indent=1))

    def run(self, *flags, **keys):
        return self._command("run", self.write(**keys), *flags)

    def rebuilt(self, *flags, **keys):
        """Runs it, and gives the reason for each source that was built."""
        outcome = self.run(*flags, **keys)
        assert outcome.status == 0, outcome.stderr
        lines = (line.partition(": to build, since ") for line in outcome.stdout.splitlines())
        return {name: why for name, _, why in lines if why}

    def stamps(self, *names):
        """They change if a file of these sources is written again, even with the same bytes."""
        files = [path for name in names for path in (self.output / name).iterdir()]
        return {path: (path.stat().st_ino, path.stat().st_ctime_ns) for path in files}
