# A running standalone Spark 3.5 cluster (Scala 2.12), through Beam's job server. Set --workers to the cores to use.
# Beside each Spark worker, install gramsift and run: python -m gramsift.runners.worker_pool
runner: SparkRunner
remote: true
shared_folders: []  # local folders that every machine mounts under the same path
required:
  spark_master_url: the master's address, as spark://HOST:PORT
options:
  storage_level: MEMORY_AND_DISK  # Beam's default keeps a stage's output in memory alone
  environment_type: EXTERNAL
  environment_config: localhost:50000
  sdk_worker_parallelism: 0  # Beam chooses from each machine's cores
  environment_cache_millis: 60000
  job_server_jvm_properties:
    - -Dspark.cores.max=$workers
    - -Dspark.default.parallelism=$tasks  # a task's whole output is queued in the heap, so tasks are small
    - -Dspark.executor.memory=4g
