"""A Beam runner for Spark 3.5 and 4 that needs no job server: `--runner=gramsift.runners.spark.PySparkRunner`."""

from gramsift.runners.spark.runner import PySparkRunner

__all__ = ["PySparkRunner"]
