"""A Beam runner for Flink 1.20 and 2 that needs no job server: `--runner=gramsift.runners.flink.PipedFlinkRunner`."""

from gramsift.runners.flink.runner import PipedFlinkRunner

__all__ = ["PipedFlinkRunner"]
