"""Running on Flink: submitting, a cluster on this machine, and its workers."""
