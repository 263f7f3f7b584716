"""docs/tutorial.md works as it is written, and prints what it says that it prints."""

import doctest
import math
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from tests.corpora import ROOT

# A block of code, and the `text` block with its output if one follows at once.
STEP = re.compile(r"^```(sh|python)\n(.*?)^```\n(?:\n```text\n(.*?)^```\n)?", re.M | re.S)


def run_in_shell(code, should_fail):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    environment = os.environ | {"PATH": path}
    status = subprocess.run(["bash", "-ec", code], env=environment, timeout=600).returncode
    assert status == (2 if should_fail else 0), code


@pytest.mark.network
def test_the_tutorial_trains_a_bert_and_a_decoder(tmp_path, monkeypatch, capfd):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)
    (_, installing, _), *steps = STEP.findall((ROOT / "docs/tutorial.md").read_text("utf-8"))
    assert "pip install" in installing  # the one step that is not run

    names = {}
    for language, code, shown in steps:
        should_fail = shown.startswith("corpusmill: error:")
        if language == "sh":
            run_in_shell(code, should_fail)
        else:
            exec(code, names)
        stdout, stderr = capfd.readouterr()
        if shown:
            printed = stderr if should_fail else stdout
            assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed

    assert "暂无内容" in Path("out/bert/report.html").read_text("utf-8")  # the dropped placeholder
    for losses, vocab_size in (names["bert_losses"], 21_128), (names["decoder_losses"], 49_152):
        assert losses[0] == pytest.approx(math.log(vocab_size), abs=0.2)
        assert losses[-1] < losses[0] - 1
    assert names["mixed_losses"][-1] < names["mixed_losses"][0] - 0.5
    recipe = (ROOT / "examples/recipe.yaml").read_text("utf-8")
    assert recipe[recipe.index("task:") :] in (ROOT / "docs/tutorial.md").read_text("utf-8")
    assert names["held_out_loss"] < names["bert_losses"][0]

    stored = [batch["input_ids"][0] for batch in names["data"].to_numpy(1, shuffle=False)]
    text = names["tokenizer"].decode([token for record in stored for token in record.tolist()])
    articles = [each for each in text.split("<|endoftext|>") if each]
    assert len(set(articles)) == len(articles) == 22
    assert articles[0].startswith("渡口\n镇子东头")
    assert '"周一休息"' in text
