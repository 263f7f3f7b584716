"""Flink's jars, for the clusters that the tests start."""

from pipeline.runners.flink.cluster import installed_jars
from pipeline.runners.flink.submitting import maven_jars


def flink_with_beam():
    """With Beam among its libraries, a cluster keeps its workers from one stage to the next."""
    return [*installed_jars(), *maven_jars("1.20")]
