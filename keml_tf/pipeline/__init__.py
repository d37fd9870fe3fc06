"""Builds a training job from options, and runs its stages."""
