"""The training loop, and the task interface that each stage implements."""
