"""The run directory: its manifest, its stages and their inputs."""
