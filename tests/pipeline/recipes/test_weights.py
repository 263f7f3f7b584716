import json

import pytest

import corpusmill
from tests.corpora import write
from tests.outputs import manifest_of


def test_only_ratios_matter(kitchen):
    kitchen.run(weights={"wiki": 1, "n*": 1})
    due = manifest_of(kitchen.output)
    for weight in 1e308, "1e-400", "50%":
        assert kitchen.rebuilt(weights={"wiki": weight, "n*": weight}) == {}
        assert manifest_of(kitchen.output) == due


@pytest.mark.parametrize("flags", [[], ["--dry_run"]])
def test_an_absurd_epoch_is_refused_at_the_line_of_the_weights(kitchen, flags):
    for weight in 1e-12, "1e-400":
        refusal = kitchen.run(*flags, weights={"wiki": weight, "n*": 1}).refusal()
        assert "recipe.yaml:6: with these weights, an epoch would repeat n" in refusal
        assert "Raise the weight of wiki" in refusal


def test_a_stored_mixture_opens_though_its_epoch_is_absurd(kitchen):
    kitchen.run()
    manifest = manifest_of(kitchen.output)
    manifest["mixture"][0]["weight"] = 1e-12
    write(kitchen.output / "manifest.json", json.dumps(manifest))
    assert corpusmill.open(kitchen.output).repeats["news"] > 1e11
