"""The MLP and Adam, the model file, the models folder and ONNX."""
