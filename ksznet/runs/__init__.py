"""What surrounds one run of a command: its inputs, its output folder, its result and its W&B run."""
