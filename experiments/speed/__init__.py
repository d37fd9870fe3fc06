"""The speed benchmark against PyTorch and ONNX Runtime: `python -m experiments.speed`."""
