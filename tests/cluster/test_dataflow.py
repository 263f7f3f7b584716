"""Beam's real DataflowRunner, with stand-ins for Cloud Storage and for the service itself."""

import zipfile
from importlib.metadata import version
from io import BytesIO
from pathlib import Path
from types import SimpleNamespace

import apache_beam as beam
import pytest
from apache_beam.portability import common_urns
from apache_beam.portability.api import beam_runner_api_pb2 as api
from apache_beam.runners.portability.fn_api_runner import translations
from apache_beam.runners.portability.fn_api_runner.fn_runner import FnApiRunner
from apache_beam.transforms.environments import EmbeddedPythonEnvironment

from corpusmill.reading.input_file import InputFile
from pipeline.runners.dataflow import DataflowRunner
from tests.cluster.stores import Prefix
from tests.corpora import ROOT, SAMPLE, SAMPLE_TEXTS, json_lines, made_up_articles, write
from tests.outputs import digests, manifest_of

pytestmark = pytest.mark.cluster


@pytest.fixture
def store(gs, monkeypatch):
    from apache_beam.io.gcp import gcsio
    from apache_beam.runners.dataflow.internal import apiclient
    from google.cloud import storage

    for module in gcsio, apiclient:  # Beam's own client would look for credentials
        anonymous = storage.Client.create_anonymous_client
        monkeypatch.setattr(module, "create_storage_client", lambda *_, new=anonymous: new())
    return Prefix(gs, "gs")


@pytest.fixture
def launch(command, store):
    def run(*flags, task="roberta", **changes):
        given = {
            "project": "my-project",
            "region": "europe-west1",
            "temp_location": f"{store.url}/tmp",
            "input": store.write("in/sample.jsonl", SAMPLE.read_bytes()),
            "output": f"{store.url}/out",
        }
        pairs = [f"--{name}={value}" for name, value in (given | changes).items() if value]
        return command("build", task, "--runner=DataflowRunner", "--no_auth", *pairs, *flags)

    return run


@pytest.fixture
def dry_run(launch, monkeypatch):
    """Returns the job that Beam would submit, and the content of what it would stage."""
    seen = []
    run = beam.Pipeline.run

    def spy(pipeline, *arguments):
        result = run(pipeline, *arguments)
        (environment,) = result.job.proto_pipeline.components.environments.values()
        artifacts = {
            api.ArtifactStagingToRolePayload.FromString(each.role_payload).staged_name: Path(
                api.ArtifactFilePayload.FromString(each.type_payload).path
            ).read_bytes()
            for each in environment.dependencies
        }
        seen.append((result.job, artifacts))
        return result

    def translate(*flags, **changes):
        outcome = launch("--dry_run", *flags, **changes)
        assert outcome.stdout.startswith("Dry run: "), outcome.stderr
        return seen[-1]

    monkeypatch.setattr(beam.Pipeline, "run", spy)
    return translate


@pytest.fixture
def service(store, monkeypatch):
    """Takes a job, and runs its staged graph on the local runner when told to, or when polled."""
    from google.cloud import dataflow

    class Service:
        error = None
        job = None

        def create_job(self, request):
            self.request = request
            self.job = dataflow.Job(id="2026-01-01_1", current_state="JOB_STATE_RUNNING")
            return self.job

        def get_job(self, *_, **__):
            if self.job.current_state == dataflow.JobState.JOB_STATE_RUNNING:
                self.on_poll()
            return self.job

        def list_job_messages(self, *_, **__):
            error = dataflow.JobMessage(
                message_text=self.error, message_importance="JOB_MESSAGE_ERROR"
            )
            return SimpleNamespace(job_messages=[error] if self.error else [], next_page_token="")

        def run_job(self):
            (url,) = store.filesystem.glob(f"{store.url}/tmp/{self.request.job.name}*/pipeline.pb")
            graph = api.Pipeline.FromString(store.filesystem.cat_file(url))
            for environment in graph.components.environments.values():
                environment.CopyFrom(EmbeddedPythonEnvironment.default().to_runner_api(None))
            try:
                FnApiRunner().run_via_runner_api(graph, beam.pipeline.PipelineOptions([]))
                self.job.current_state = "JOB_STATE_DONE"
            except Exception as error:
                self.error = f"{type(error).__module__}.{type(error).__name__}: {error}"
                self.job.current_state = "JOB_STATE_FAILED"

        on_poll = run_job

    service = Service()
    for client in "JobsV1Beta3Client", "MessagesV1Beta3Client", "MetricsV1Beta3Client":
        monkeypatch.setattr(dataflow, client, lambda **_: service)
    return service


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"project": None}, "Dataflow needs --project"),
        ({"region": None}, "Dataflow needs --region"),
        ({"temp_location": None}, "Dataflow needs --temp_location"),
        ({"temp_location": "tmp"}, "--temp_location must be a gs:// URL"),
        ({"staging_location": "s3://a/b"}, "--staging_location must be a gs:// URL"),
        ({"input": SAMPLE}, f"--input {SAMPLE} is a local path"),
        ({"output": "out"}, "--output out is a local path"),
        ({"dedup": "near", "dedup_against": "old"}, "--dedup_against old is a local path"),
        ({"workers": 4}, "pass --num_workers"),
        ({"template_location": "gs://a/b"}, "cannot be a template"),
        ({"project": "Not A Name"}, "Invalid Project ID"),
        ({"job_name": "My_Job"}, "Invalid job_name"),
    ],
)
def test_a_mistake_is_one_line_and_nothing_is_submitted(launch, service, store, changes, message):
    assert message in launch(**changes).refusal()
    assert (service.job, store.digests("out")) == (None, {})


def test_a_dry_run_stages_the_package_and_pinned_requirements(dry_run, store, vocab, tmp_path):
    extra = write(tmp_path / "requirements.txt", "\ufeffsix\r\n")
    job, artifacts = dry_run("--vocab", vocab, "--requirements_file", extra)
    wheel = artifacts["extra_packages.txt"].decode().strip()
    with zipfile.ZipFile(BytesIO(artifacts[wheel])) as archive:
        assert archive.read("transforms/write.py") == (ROOT / "transforms/write.py").read_bytes()
    pins = {f"{name}=={version(name)}" for name in ("jieba", "tokenizers", "numpy", "gcsfs")}
    assert {*pins, "six"} < set(artifacts["requirements.txt"].decode().split())
    assert b"tensorflow" not in artifacts["requirements.txt"]
    assert "pickled_main_session" not in artifacts
    assert job.proto.name.startswith("corpusmill-roberta-")
    assert store.digests("out") == store.digests("tmp") == {}


def test_an_image_of_the_users_gets_only_the_requirements_that_they_name(dry_run, vocab, tmp_path):
    flags = ["--vocab", vocab, "--sdk_container_image", "registry.example.com/worker"]
    _, artifacts = dry_run(*flags)
    assert "requirements.txt" not in artifacts
    assert artifacts["extra_packages.txt"].strip().endswith(b".whl")
    _, artifacts = dry_run(*flags, "--requirements_file", write(tmp_path / "more.txt", "six"))
    assert artifacts["requirements.txt"].split() == [b"six"]


def test_all_steps_can_fuse_between_one_reshuffle_and_publishing(dry_run, vocab):
    job, _ = dry_run("--vocab", vocab)
    (environment,) = job.proto_pipeline.components.environments.values()
    assert environment.urn == common_urns.environments.DOCKER.urn
    _, fused = translations.create_and_optimize_stages(
        job.proto_pipeline,
        phases=[
            translations.annotate_downstream_side_inputs,
            translations.expand_gbk,
            translations.greedily_fuse,
        ],
        known_runner_urns=frozenset(),
    )
    stages = [stage.name for stage in fused]
    (main,) = [stage for stage in stages if "ReadUnits" in stage]
    assert all(step in main for step in ("Tokenize", "MaskWholeWords", "WriteUnits"))
    assert any("Building-List" in stage for stage in stages if stage != main)
    (planning,) = [stage for stage in stages if "MoveShards-Tasks" in stage]
    (moving,) = [stage for stage in stages if "MoveShards-Work" in stage]
    (publishing,) = [stage for stage in stages if "WriteUnitsFinish" in stage]
    assert len({main, planning, moving, publishing}) == 4


def test_the_graph_does_not_grow_with_the_input_or_the_dictionary(
    dry_run, store, tmp_path, monkeypatch
):
    small, _ = dry_run("--user_dict", write(tmp_path / "few.txt", "渡船六点\n"))
    files = [InputFile(f"{store.url}/in/{n:06}-{n * n}", 1_000_000, str(n)) for n in range(100_000)]
    monkeypatch.setattr("corpusmill.reading.files.find_objects", lambda *_: (files, set()))
    monkeypatch.setattr("pipeline.launch.check_sample", lambda *_: None)
    # Those objects are only listed, so there is no sample to estimate from.
    monkeypatch.setattr("pipeline.estimating.dry_run.print_dry_run", lambda *_: print("Dry run: "))
    words = write(tmp_path / "many.txt", "".join(f"词{n * n} 5\n" for n in range(20_000)))
    large, _ = dry_run("--user_dict", words)
    assert large.proto_pipeline.ByteSize() < small.proto_pipeline.ByteSize() + 1000 < 200_000


def test_a_job_is_staged_submitted_and_awaited(launch, service, store, build, vocab):
    outcome = launch("--vocab", vocab, "--num_workers", 7)
    url = "https://console.cloud.google.com/dataflow/jobs/europe-west1/2026-01-01_1"
    assert (outcome.status, outcome.stderr) == (0, f"Dataflow job: {url}?project=my-project\n")
    assert store.digests("out") == digests(build("roberta").dataset())
    (pool,) = service.request.job.environment.worker_pools
    staged = {name.rpartition("/")[2] for name in store.digests("tmp")}
    assert {package.name for package in pool.packages} < staged
    assert (pool.num_workers, any(name.endswith(".whl") for name in staged)) == (7, True)


@pytest.mark.parametrize(
    "job",
    [
        "roberta --dupe_factor 2 --output_format parquet --shuffle global",
        "gpt --output_format megatron",
        "text --min_chars 40",
    ],
)
def test_every_filter_and_format_goes_through_the_service(
    launch, service, store, build, vocab, tmp_path, job
):
    task, *flags = job.split()
    texts = made_up_articles(60)
    source = write(tmp_path / "in.jsonl", json_lines([*SAMPLE_TEXTS, *texts, *texts[40:]]))
    old = build("text", "--dedup", "near", output="old", vocab=None).dataset()
    code = write(tmp_path / "f.py", "def f(text):\n    return text if len(text) % 9 else None\n")
    flags += ["--dedup", "near", "--function", f"{code}:f", "--keep_if", "text < '的'"]
    flags += ["--blocklist", write(tmp_path / "words", "足球\n渡船")]
    flags += ["--exclude", write(tmp_path / "eval", json_lines(texts[:6]))]
    flags += ["--vocab", vocab] * (task != "text")
    local = build(task, *flags, "--dedup_against", old, input=source, vocab=None).dataset()
    assert len(manifest_of(local)["dropped"]) >= 5
    paths = {
        "input": store.write("in.jsonl", source.read_bytes()),
        "dedup_against": store.upload(old, "old"),
    }
    outcome = launch(*flags, task=task, **paths)
    assert outcome.status == 0, outcome.stderr
    assert store.digests("out") == digests(local)


def test_a_recipe_is_one_job_whose_sources_wait_for_those_above(service, store, kitchen):
    assert kitchen.run(dedup="near", shuffle="global").status == 0
    for name in kitchen.sources:
        kitchen.sources[name]["input"] = store.upload(kitchen.folder / name, f"in/{name}")
    flags = ["--runner=DataflowRunner", "--no_auth", "--project=my-project", "--region=us-east1"]
    flags += [f"--temp_location={store.url}/tmp"]
    outcome = kitchen.run(*flags, output=f"{store.url}/out")
    assert outcome.status == 0, outcome.stderr
    assert outcome.stderr.count("Dataflow job") == 1
    for name in kitchen.sources:
        assert store.digests(f"out/{name}") == digests(kitchen.output / name)
    assert kitchen.rebuilt(*flags) == {}


@pytest.mark.parametrize("dry_run", [False, True])
def test_a_recipe_too_long_for_one_job_gets_another(service, store, kitchen, monkeypatch, dry_run):
    monkeypatch.setattr(DataflowRunner, "builds_at_once", 2)
    for name in kitchen.sources:
        kitchen.sources[name]["input"] = store.upload(kitchen.folder / name, f"in/{name}")
    flags = ["--runner=DataflowRunner", "--no_auth", "--project=my-project", "--region=us-east1"]
    flags += [f"--temp_location={store.url}/tmp", *["--dry_run"] * dry_run]
    outcome = kitchen.run(*flags, output=f"{store.url}/out")
    assert outcome.status == 0, outcome.stderr
    assert outcome.stderr.count("Dataflow job") == (0 if dry_run else 2)
    assert ("news/manifest.json" in store.digests("out")) != dry_run


def test_the_job_counts_its_vocabulary_and_publishes_after_the_launcher_is_gone(
    launch, service, store, build, monkeypatch
):
    def interrupt(runner):
        if service.job and announced:
            raise KeyboardInterrupt

    announced = []
    service.on_poll = lambda: announced.append(True)
    monkeypatch.setattr(DataflowRunner, "check_health", interrupt)
    outcome = launch()
    assert (outcome.status, "may still be running" in outcome.stderr) == (1, True)
    assert "manifest.json" not in store.digests("out")
    service.run_job()
    assert store.digests("out") == digests(build("roberta", vocab=None).dataset())


def test_a_workers_error_comes_back_as_one_line(launch, service, store, vocab):
    source = store.write("bad.jsonl", SAMPLE.read_bytes() + b"{\n")
    outcome = launch("--vocab", vocab, input=source)
    assert outcome.status == 2
    assert outcome.stderr.splitlines()[-1].startswith("corpusmill: error: 1 of 21 articles")
