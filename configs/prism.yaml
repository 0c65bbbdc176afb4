# Prism, Beam's own portable runner, on this machine. It rehearses the path of Beam's job servers on a sample.
runner: PrismRunner
required:
  prism_location: the path of a prism binary
options:
  environment_type: LOOPBACK
  prism_log_kind: text
