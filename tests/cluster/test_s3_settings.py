"""The settings that each endpoint gets. No client is made, and nothing is sent."""

import os

import pytest

from corpusmill.s3 import client_options
from tests.corpora import write

pytestmark = pytest.mark.cluster  # for botocore

OSS = "https://oss-cn-beijing-internal.aliyuncs.com"
VIRTUAL = {"addressing_style": "virtual"}


@pytest.fixture
def config(monkeypatch, tmp_path):
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)

    def given(file="", fsspec=None, **variables):
        monkeypatch.setenv("AWS_CONFIG_FILE", str(write(tmp_path / "config", file)))
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        return client_options(fsspec or {})["config_kwargs"]

    return given


@pytest.mark.parametrize(
    ("endpoint", "style", "checksums"),
    [
        ("", None, None),
        ("https://s3.cn-north-1.amazonaws.com.cn", None, None),
        ("http://minio:9000", None, "when_required"),
        ("https://notaliyuncs.com", None, "when_required"),
        ("https://S3.OSS-cn-beijing.Aliyuncs.com/", VIRTUAL, "when_required"),
        ("https://cos-internal.ap-beijing.tencentcos.cn", VIRTUAL, "when_required"),
    ],
)
def test_only_what_a_service_needs_is_changed(config, endpoint, style, checksums):
    found = config(AWS_ENDPOINT_URL=endpoint)
    assert (found.get("s3"), found.get("request_checksum_calculation")) == (style, checksums)


@pytest.mark.parametrize(
    "place",
    [
        {"AWS_ENDPOINT_URL_S3": OSS, "AWS_ENDPOINT_URL": "http://minio:9000"},
        {"file": f"[default]\nendpoint_url = {OSS}"},
        {"file": f"[profile a]\nendpoint_url = {OSS}", "AWS_PROFILE": "a"},
        {"file": f"[profile a]\nendpoint_url = {OSS}", "fsspec": {"profile": "a"}},
        {"file": f"[default]\nservices = a\n[services a]\ns3 =\n  endpoint_url = {OSS}"},
        {"fsspec": {"endpoint_url": OSS}},
        {"fsspec": {"client_kwargs": {"endpoint_url": OSS}}},
    ],
)
def test_the_endpoint_is_found_wherever_the_client_would_find_it(config, place):
    assert config(**place)["s3"] == VIRTUAL


def test_the_users_variables_and_profile_win(config):
    variables = {"AWS_ENDPOINT_URL": OSS, "AWS_REQUEST_CHECKSUM_CALCULATION": "when_supported"}
    found = config("[default]\nmax_attempts = 9\ns3 =\n  addressing_style = path", **variables)
    assert found == {"max_pool_connections": 32, "retries": {"total_max_attempts": 9}}


@pytest.mark.parametrize("theirs", [{"addressing_style": "path"}, {"use_arn_region": True}])
def test_fsspecs_configuration_wins_and_takes_nothing_else_away(config, theirs):
    found = config(fsspec={"endpoint_url": OSS, "config_kwargs": {"s3": theirs}})
    assert found["s3"] == VIRTUAL | theirs
