"""Beam's own route to Flink, Spark and Prism: a job server, and Python workers that it calls."""
