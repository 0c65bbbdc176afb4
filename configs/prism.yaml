# Prism, Beam's own portable runner, on this machine. It holds the shuffle in memory, so it suits
# a rehearsal on a sample of the path that Flink and Spark take, not a large job.
runner: PrismRunner
required:
  prism_location: the path of a prism binary
options:
  environment_type: LOOPBACK
  prism_log_kind: text
