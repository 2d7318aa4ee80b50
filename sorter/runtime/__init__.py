"""What drives the pipeline: the daemon, replay and recording."""
