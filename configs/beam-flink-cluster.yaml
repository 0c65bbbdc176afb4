# A running Flink cluster, through Beam's job server. Set --workers to the slots to use.
# Beside each TaskManager, install gramsift and run: python -m gramsift.runners.worker_pool
runner: FlinkRunner
remote: true
shared_folders: []  # local folders that every machine mounts under the same path
required:
  flink_master: the JobManager's REST address, as HOST:PORT
flink_conf:  # without checkpoints, Flink's default is no restart
  restart-strategy.type: fixed-delay
  restart-strategy.fixed-delay.attempts: 10
  restart-strategy.fixed-delay.delay: 10 s
options:
  flink_version: "1.20"  # must be the cluster's. Flink 2 sends batch jobs through its streaming translator.
  parallelism: $workers
  execution_mode_for_batch: BATCH_FORCED
  environment_type: EXTERNAL
  environment_config: localhost:50000
  sdk_worker_parallelism: 0  # Beam chooses from each machine's cores
  environment_cache_millis: 60000
