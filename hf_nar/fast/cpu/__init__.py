"""The engine for a CPU: int8 graphs on ONNX Runtime."""
