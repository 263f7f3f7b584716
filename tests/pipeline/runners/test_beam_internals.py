"""After an upgrade of Beam, these say which of its internals has changed, and who needs it."""

import ast
import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path

import apache_beam as beam
import pytest

from pipeline.runners import beam_internals

INTERNALS = Path(beam_internals.__file__)
OTHERS = sorted({*INTERNALS.parent.rglob("*.py")} - {INTERNALS})

OPTIONS = "options.pipeline_options"
PORTABLE, WORKER = "runners.portability", "runners.worker"
HANDLERS = f"{PORTABLE}.fn_api_runner.worker_handlers"
HANDLER = f"{HANDLERS}.GrpcWorkerHandler"
POOL, JAR = f"{WORKER}.worker_pool_main", f"{PORTABLE}.flink_runner.FlinkJarJobServer"
SUBMITTING = f"{PORTABLE}.portable_runner"
LISTENS = ["grpc.server(", "add_insecure_port(", "[::]"]

# For each function of ours, the names in Beam that it needs. A string is the parameters that we
# pass, in order, and a list is text that we count on in the name's source.
NEEDS = {
    "flag_parser": {
        f"{OPTIONS}._BeamArgumentParser": ["argparse.ArgumentParser"],
        f"{OPTIONS}.PipelineOptions._add_argparse_args": "parser",
    },
    "flags_of_this_worker": {
        "options.value_provider.RuntimeValueProvider": ["runtime_options = pipeline_options"],
        f"{WORKER}.sdk_worker_main.create_harness": ["set_runtime_options(", "beam_plugins"],
    },
    "confine_local_servers": {HANDLERS: LISTENS},
    "confine_all_servers": {
        f"{PORTABLE}.abstract_job_service": LISTENS,
        f"{PORTABLE}.local_job_service": LISTENS[:2],
        POOL: LISTENS,
    },
    "pool_environment": {
        HANDLER: ["self.control_address =", "self.worker_id"],
        f"{HANDLER}.register_environment": "urn payload_type",
        f"{HANDLER}.host_from_worker": "self",
        f"{HANDLER}.start_worker": "self",
        f"{HANDLER}.stop_worker": "self",
        "transforms.environments.Environment": "capabilities",
        "transforms.environments.Environment.to_runner_api_parameter": "self context",
        "transforms.environments.python_sdk_capabilities": "",
    },
    "local_harness": {
        f"{WORKER}.sdk_worker": ["_LOGGER = logging.getLogger(__name__)"],
        f"{WORKER}.sdk_worker.SdkHarness": "control_address worker_id=",
        f"{WORKER}.sdk_worker.SdkHarness.run": "self",
        f"{WORKER}.sdk_worker.SdkHarness._execute": ["except", "_LOGGER.error("],
    },
    "run_cluster_harness": {
        f"{WORKER}.sdk_worker_main.create_harness": [
            "WORKER_ID",
            "PIPELINE_OPTIONS",
            "CONTROL_API_SERVICE_DESCRIPTOR",
            "LOGGING_API_SERVICE_DESCRIPTOR",
            "RUNNER_CAPABILITIES",
            "return fn_log_handler, sdk_harness, sdk_pipeline_options",
        ]
    },
    "run_process_pool": {
        POOL: [*LISTENS, "--service_port", "--container_executable"],
        f"{POOL}.main": "argv",
    },
    "thread_pool": {
        f"{POOL}.BeamFnExternalWorkerPoolServicer": "",
        f"{POOL}.BeamFnExternalWorkerPoolServicer.StopWorker": (
            "self stop_worker_request unused_context"
        ),
    },
    "flink_job_server_jar": {
        JAR: "options",
        f"{JAR}.path_to_jar": "self",
        f"{JAR}.local_jar": "url",
    },
    "as_submitted": {
        f"{SUBMITTING}.PortableRunner._optimize_pipeline": "proto_pipeline options",
        f"{SUBMITTING}.JobServiceHandle.encode_pipeline_options": "all_options",
    },
}

# What any module may import from Beam: its flags, its runners, and the messages of its protocol.
STABLE = (
    "apache_beam.options.pipeline_options.",
    "apache_beam.portability.",
    "apache_beam.runners.runner.",
    "apache_beam.runners.direct.direct_runner.SwitchingDirectRunner",
    f"apache_beam.{PORTABLE}.fn_api_runner.fn_runner.FnApiRunner",
    f"apache_beam.{SUBMITTING}.PortableRunner",
)


def change_in(name, expected):
    """How Beam's name differs from what is expected of it, if it does."""
    try:
        found = pkgutil.resolve_name(f"apache_beam.{name}")
    except (ImportError, AttributeError):
        return "is gone"
    if isinstance(expected, list):
        missing = [text for text in expected if text not in inspect.getsource(found)]
        return f"no longer has {missing} in its source" if missing else None
    signature = inspect.signature(found)
    in_order = [each for each in expected.split() if not each.endswith("=")]
    by_name = {each[:-1]: None for each in expected.split() if each.endswith("=")}
    try:
        if [*signature.bind(*in_order, **by_name).arguments] == [*in_order, *by_name]:
            return None
    except TypeError:
        pass
    return f"takes ({', '.join(signature.parameters)}), and we pass ({expected})"


def unstable_imports(tree):
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names |= {prefix + each.name for each in node.names}
    beams = {name for name in names if name.startswith("apache_beam.")}
    return {name for name in beams if "._" in name or not name.startswith(STABLE)}


def foreign_private_attributes(tree):
    """Those that the module reads, but neither sets nor defines."""
    nodes = [*ast.walk(tree)]
    attributes = [node for node in nodes if isinstance(node, ast.Attribute)]
    own = {node.attr for node in attributes if isinstance(node.ctx, ast.Store)}
    own |= {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    private = {node.attr for node in attributes if node.attr[0] == "_" and node.attr[1] != "_"}
    return private - own - {"_exit", "_option_string_actions"}  # os's and argparse's


@pytest.mark.parametrize(
    ("function", "name"), [(function, name) for function in NEEDS for name in NEEDS[function]]
)
def test_beam_still_has_what_we_need(function, name):
    if change := change_in(name, NEEDS[function][name]):
        users = [
            path.relative_to(INTERNALS.parent) for path in OTHERS if function in path.read_text()
        ]
        pytest.fail(
            f"In Beam {beam.__version__}, apache_beam.{name} {change}. beam_internals.{function} "
            f"needs it, for {' and '.join(map(str, users))}.",
            pytrace=False,
        )


@pytest.mark.parametrize(
    ("name", "expected", "change"),
    [
        ("runners.moved.Harness", "", "is gone"),
        (f"{JAR}.renamed", "self", "is gone"),
        (JAR, "", "takes (options), and we pass ()"),
        (JAR, "flags", "takes (options), and we pass (flags)"),
        (JAR, "options port=", "takes (options), and we pass (options port=)"),
        (JAR, ["class", "[::]"], "no longer has ['[::]'] in its source"),
    ],
)
def test_a_name_that_has_moved_or_changed_its_shape_is_noticed(name, expected, change):
    assert change_in(name, expected) == change


def test_all_that_the_module_needs_is_listed():
    for node in ast.parse(INTERNALS.read_text()).body:
        if isinstance(node, ast.FunctionDef):
            listed = " ".join(f"apache_beam.{name}" for name in NEEDS.get(node.name, ()))
            used = unstable_imports(node) | foreign_private_attributes(node)
            assert not {name for name in used if name not in listed}, f"add to NEEDS[{node.name!r}]"


def test_no_other_module_uses_beams_internals():
    def uses(source):
        return unstable_imports(ast.parse(source)) | foreign_private_attributes(ast.parse(source))

    assert {f"apache_beam.{POOL}", "_optimize_pipeline"} < uses(INTERNALS.read_text())
    found = {str(path): names for path in OTHERS if (names := uses(path.read_text()))}
    assert not found, "move these into beam_internals.py"


def test_the_launcher_and_the_workers_start_without_beam():
    modules = (f"pipeline.runners.{m}" for m in ["local.runner", "local.worker", "flink.worker"])
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert beam_internals.__name__ in loaded
    assert not {"apache_beam", "grpc"} & {*loaded}
