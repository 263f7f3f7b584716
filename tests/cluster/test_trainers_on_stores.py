"""The next steps that a summary prints for a store, in the trainers' own code.

./run_framework_tests.sh runs these, in an environment that has the trainers.
"""

import pytest

from tests.corpora import SAMPLE
from tests.megatron import blended

pytestmark = pytest.mark.cluster

RUN_ELSEWHERE = "./run_framework_tests.sh runs these, with the trainers' libraries"
on_s3 = pytest.mark.parametrize("store", ["s3"], indirect=True)

MEGATRON = "--output_format", "megatron"


@on_s3
def test_megatron_reads_s3_with_the_flags_that_are_printed(
    store, build_to, build, tmp_path, monkeypatch
):
    distributed = pytest.importorskip("torch.distributed", reason=RUN_ELSEWHERE)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    # With a cache folder, Megatron asks for its rank.
    distributed.init_process_group("gloo", f"file://{tmp_path}/group", rank=0, world_size=1)
    try:
        for flags in [], ["--min_chars", 90, "--overwrite"]:
            there = build_to(f"{store.url}/out", "gpt", *MEGATRON, *flags).stdout
            here = build("gpt", *MEGATRON, *flags, input=SAMPLE).stdout
            (far, _), (near, _) = (blended(each, 64, [50, 0]) for each in (there, here))
            assert len(far) >= 50
            assert all(far[n]["tokens"].equal(near[n]["tokens"]) for n in range(50))
    finally:
        distributed.destroy_process_group()


@on_s3
def test_datasets_opens_an_export_with_the_line_that_is_printed(store, command, data, tmp_path):
    datasets = pytest.importorskip("datasets", reason=RUN_ELSEWHERE)
    stdout = command("export", data("gpt").path, "--output", f"{store.url}/out").stdout
    (line,) = [each.split(None, 1)[1] for each in stdout.splitlines() if "load_dataset" in each]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path)
        assert len(eval(line, {"datasets": datasets})["train"]) == data("gpt").num_records()
