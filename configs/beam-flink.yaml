# Flink inside Beam's job server on this machine, with Python worker processes. Needs Java.
runner: FlinkRunner
options:
  flink_master: "[local]"
  flink_version: "1.20"  # Flink 2 sends batch jobs through its streaming translator
  parallelism: $workers
  execution_mode_for_batch: BATCH_FORCED
  environment_type: LOOPBACK
  sdk_worker_parallelism: $workers
  environment_cache_millis: 60000  # keeps workers between stages
  job_server_jvm_properties:
    - -Xmx${half_memory_mb}m
flink_conf:
  taskmanager.memory.managed.size: ${half_memory_mb}m  # a key's whole group must fit the sort buffer
  rest.bind-address: 127.0.0.1
  jobmanager.bind-host: 127.0.0.1
  taskmanager.bind-host: 127.0.0.1
