"""What the Spark and Flink runners share: the plan of a pipeline's stages, and the code that runs one of them.

Nothing here knows of n-grams. An engine sees only records, which are (channel, key, order, value), and functions that
turn records into records. It schedules those, and shuffles, spills and retries as it does for any job.
"""
