"""Building an ONNX graph of int8 products, and starting its session."""

from collections.abc import Mapping
from itertools import count
from typing import Any, NamedTuple

import numpy as np
import onnxruntime
import torch
from onnx import TensorProto, helper, numpy_helper

from ...families.weights import Linear, Norm
from .prepared import Prepared
from .rounding import LARGEST, mixer
from .session import Session
from .threads import threads_for

_RUNTIME = "com.microsoft"
_RUNTIME_OPERATORS = {"FastGelu", "MatMulIntegerToFloat", "MultiHeadAttention", "QuickGelu"}
_OPSETS = {"": 20, _RUNTIME: 1}
_IR_VERSION = 10

Value = str  # a tensor's name in the graph


class _Layer(NamedTuple):
    """A linear layer in a graph: the arrays of its `Rounded`, and its bias."""

    input_weights: Value
    steps: Value
    matrix: Value
    bias: Value | None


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
        self, states: Value, linear: Linear, *, norm: Norm | None = None, is_mixed: bool = False
    ) -> Value:
        """`linear` of the states, after `norm`. No token's result depends on another token."""
        layer = self._load(linear, is_mixed)
        states = self._weighted(states, layer, norm)
        if is_mixed:
            inputs = linear.shape[1]
            mixing = mixer(inputs)
            blocks = self.run("MatMul", self.reshape(states, -1, len(mixing)), self.constant(mixing))
            states = self.reshape(blocks, -1, inputs)
        return self._multiply(states, layer)

    def rectified_products(self, states: Value, first: Linear, last: Linear, norm: Norm | None) -> Value:
        """`last` of the ReLU of `first`.

        Rounding to unsigned bytes is the ReLU, and twice as fine. The weights of `last`'s inputs are
        positive, so `first` can apply them.
        """
        inner, outer = self._load(first), self._load(last)
        inner = inner._replace(
            steps=self.run("Mul", inner.steps, outer.input_weights),
            bias=inner.bias and self.run("Mul", inner.bias, outer.input_weights),
        )
        return self._multiply(self._multiply(self._weighted(states, inner, norm), inner), outer, rectify=True)

    def session(self, outputs: Mapping[str, Value], *, keep: bool = True) -> Session:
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
        return Session(self._model(outputs), options)

    def _load(self, linear: Linear, is_mixed: bool = False) -> _Layer:
        (outputs, inputs), starts = linear.shape, self._prepared.add(linear, is_mixed)
        self._product_sizes.append(inputs * outputs)
        return _Layer(
            self._from_file(starts[0], TensorProto.FLOAT, inputs),
            self._from_file(starts[1], TensorProto.FLOAT, outputs),
            self._from_file(starts[2], TensorProto.INT8, inputs, outputs),
            None if linear.bias is None else self.constant(linear.bias),
        )

    def _weighted(self, states: Value, layer: _Layer, norm: Norm | None) -> Value:
        weights = layer.input_weights
        return self.norm(states, norm, weights) if norm else self.run("Mul", states, weights)

    def _multiply(self, states: Value, layer: _Layer, rectify: bool = False) -> Value:
        sizes = states if rectify else self.run("Abs", states)
        scales = self.run("ReduceMax", sizes, self.constant([1], np.int64))
        scales = self.run("Relu", scales) if rectify else scales
        step = self.constant(1 / (2 * LARGEST + 1 if rectify else LARGEST))
        zero = self.constant(0 if rectify else LARGEST + 1, np.uint8)
        # A row of zeros is rounded to anything, which its scale of 0 takes back.
        whole = self.run("QuantizeLinear", self.run("Div", states, scales), step, zero)
        steps = self.run("Mul", layer.steps, step)
        result = self.run("MatMulIntegerToFloat", whole, layer.matrix, scales, steps, zero)
        return self.run("Add", result, layer.bias) if layer.bias else result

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
