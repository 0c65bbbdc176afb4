# Google Cloud Dataflow. Needs apache-beam[gcp], and input and output on gs://.
runner: DataflowRunner
remote: true
required:
  project: the Google Cloud project's id
  region: the region to run in
  temp_location: a gs:// folder for staged files
  extra_package: gramsift's wheel for the workers, from `python -m build --wheel` in a checkout
options:
  number_of_worker_harness_threads: 2  # each holds a batch or a partition in memory
