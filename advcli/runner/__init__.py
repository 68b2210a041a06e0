"""From a spec to its results. Start reading at `job.run_job` and `pipeline.run`."""
