"""Running a trained model, in PyTorch or from an ONNX file."""
