# Spark inside Beam's job server on this machine, with Python worker processes. Needs Java.
runner: SparkRunner
options:
  spark_master_url: local[$workers]
  storage_level: MEMORY_AND_DISK  # Beam's default keeps a stage's output in memory alone
  environment_type: LOOPBACK
  sdk_worker_parallelism: $workers
  environment_cache_millis: 60000  # keeps workers between stages
  job_server_jvm_properties:
    - -Xmx${half_memory_mb}m
    - -Dspark.default.parallelism=$tasks  # a task's whole output is queued in the heap, so tasks are small
    - -Dspark.driver.bindAddress=127.0.0.1
    - -Dspark.driver.host=127.0.0.1
    - -Dspark.ui.enabled=false
