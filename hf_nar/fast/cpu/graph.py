"""Building an ONNX graph of int8 products, and starting its session."""

from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

from ...families.weights import Linear, Norm
from .prepared import Prepared
from .rounding import LARGEST, mixer
from .threads import threads_for

_RUNTIME = "com.microsoft"
_RUNTIME_OPERATORS = {"FastGelu", "MatMulIntegerToFloat", "MultiHeadAttention", "QuickGelu"}
_OPSETS = {"": 20, _RUNTIME: 1}
_IR_VERSION = 10

Value = str  # a tensor's name in the graph


class Graph:
    """A graph under construction. Its states are packed, as [tokens, width]."""

    def __init__(self) -> None:
        self._nodes: list[Any] = []
        self._inputs: list[Any] = []
        self._constants: list[TensorProto] = []
        self._stored: list[TensorProto] = []
        self._prepared, self._numbers = Prepared(), count()
        self._product_sizes: list[int] = []

    def input(self, name: str, dtype: type = np.float32) -> Value:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        self._inputs.append(helper.make_tensor_value_info(name, kind, None))
        return name

    def constant(self, value: Any, dtype: type = np.float32) -> Value:
        if isinstance(value, torch.Tensor):
            value = value.detach().to(torch.float32 if value.is_floating_point() else value.dtype).numpy()
        self._constants.append(numpy_helper.from_array(np.asarray(value, dtype), name := self._name()))
        return name

    def run(self, operator: str, *inputs: Value, **attributes: Any) -> Value:
        return self.run_for(1, operator, *inputs, **attributes)[0]

    def run_for(self, outputs: int, operator: str, *inputs: Value, **attributes: Any) -> list[Value]:
        names = [self._name() for _ in range(outputs)]
        domain = _RUNTIME if operator in _RUNTIME_OPERATORS else ""
        self._nodes.append(helper.make_node(operator, inputs, names, domain=domain, **attributes))
        return names

    def split(self, value: Value, parts: int) -> list[Value]:
        return self.run_for(parts, "Split", value, axis=-1, num_outputs=parts)

    def reshape(self, value: Value, *shape: int) -> Value:
        """A size of 0 stays as it is."""
        return self.run("Reshape", value, self.constant(shape, np.int64))

    def norm(self, states: Value, norm: Norm, factors: Value | None = None) -> Value:
        """The normalised states, times `factors`, which cost nothing here."""
        parameters = [self.constant(one) for one in (norm.weight, norm.bias) if one is not None]
        if factors:
            parameters = [self.run("Mul", one, factors) for one in parameters]
        operator = "SimplifiedLayerNormalization" if norm.bias is None else "LayerNormalization"
        return self.run(operator, states, *parameters, axis=-1, epsilon=norm.epsilon)

    def product(
        self,
        states: Value,
        linear: Linear,
        *,
        norm: Norm | None = None,
        is_mixed: bool = False,
        is_positive: bool = False,
    ) -> Value:
        """`linear` of the states, after `norm`. No token's result depends on another token.

        If the states are never negative, `is_positive` makes their rounding twice as fine.
        """
        outputs, inputs = linear.shape
        starts = self._prepared.add(linear, is_mixed)
        input_weights = self._from_file(starts[0], TensorProto.FLOAT, inputs)
        steps = self._from_file(starts[1], TensorProto.FLOAT, outputs)
        matrix = self._from_file(starts[2], TensorProto.INT8, inputs, outputs)
        self._product_sizes.append(inputs * outputs)

        states = self.norm(states, norm, input_weights) if norm else self.run("Mul", states, input_weights)
        if is_mixed:
            mixing = mixer(inputs)
            blocks = self.run("MatMul", self.reshape(states, -1, len(mixing)), self.constant(mixing))
            states = self.reshape(blocks, -1, inputs)
        sizes = states if is_positive else self.run("Abs", states)
        scales = self.run("ReduceMax", sizes, self.constant([1], np.int64))
        step = self.constant(1 / (2 * LARGEST + 1 if is_positive else LARGEST))
        zero = self.constant(0 if is_positive else LARGEST + 1, np.uint8)
        # A row of zeros is rounded to anything, which its scale of 0 takes back.
        whole = self.run("QuantizeLinear", self.run("Div", states, scales), step, zero)
        result = self.run("MatMulIntegerToFloat", whole, matrix, scales, self.run("Mul", steps, step), zero)
        return result if linear.bias is None else self.run("Add", result, self.constant(linear.bias))

    def session(self, outputs: Mapping[str, Value], *, keep: bool = True) -> onnxruntime.InferenceSession:
        """The finished graph. With `keep`, its rounded matrices stay in the cache folder."""
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads_for(int(np.mean(self._product_sizes)))
        options.log_severity_level = 3
        options.enable_mem_pattern = False  # it would keep a plan for each shape of input
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
        # Each session has threads of its own, which must leave the cores to the next one's.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        if keep and (path := self._prepared.kept()):
            folder, name = str(path.resolve().parent), path.resolve().name
            options.add_session_config_entry("session.model_external_initializers_file_folder_path", folder)
        else:
            name, matrices = "matrices", self._prepared.in_memory()  # which the session copies
            options.add_external_initializers_from_files_in_memory([name], [matrices], [len(matrices)])
        for tensor in self._stored:
            tensor.external_data.add(key="location", value=name)
        return onnxruntime.InferenceSession(self._model(outputs), options, ["CPUExecutionProvider"])

    def _model(self, outputs: Mapping[str, Value]) -> bytes:
        names = {value: name for name, value in outputs.items()}
        for node in self._nodes:
            for values in (node.input, node.output):
                values[:] = [names.get(value, value) for value in values]
        results = list(map(helper.make_empty_tensor_value_info, outputs))
        graph = helper.make_graph(self._nodes, "pass", self._inputs, results, self._constants + self._stored)
        opsets = [helper.make_opsetid(*opset) for opset in _OPSETS.items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=_IR_VERSION).SerializeToString()

    def _from_file(self, start: int, kind: int, *shape: int) -> Value:
        tensor = TensorProto(name=self._name(), data_type=kind, dims=shape, data_location="EXTERNAL")
        tensor.external_data.add(key="offset", value=str(start))
        self._stored.append(tensor)
        return tensor.name

    def _name(self) -> str:
        return f"v{next(self._numbers)}"
