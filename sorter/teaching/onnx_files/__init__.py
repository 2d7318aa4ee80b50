"""Building model files, for training and for importing. It needs the `onnx` package, and no torch."""
