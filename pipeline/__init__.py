"""The job: settings, the graph, the command line and the report."""
