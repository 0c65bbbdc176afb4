"""The output folder: its manifest, its part files, and how a job publishes them."""
