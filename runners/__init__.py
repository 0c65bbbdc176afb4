"""Where a pipeline runs. A runner config becomes Beam options, and whatever must be started.

Public are the configs' format, `gramsift.runners.spark.PySparkRunner`, `gramsift.runners.flink.PipedFlinkRunner` and
`python -m gramsift.runners.worker_pool`.
"""
