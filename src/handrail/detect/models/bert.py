"""Writes an ONNX graph for a BERT model from its weights alone, so that fetching needs no torch."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy
import onnx
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

WEIGHTS = "model.safetensors"
Weights = dict[str, Any]
Pooling = Literal["none", "first", "mean"]
"""What the classifier reads: each token, the first one through BERT's pooler, or their mean."""

_RUNTIME = "com.microsoft"


def is_plain_bert(config: Mapping[str, Any]) -> bool:
    return (
        config.get("model_type") == "bert"
        and config.get("hidden_act", "gelu") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
        and not config.get("is_decoder")
    )


def read_weights(path: Path) -> Weights:
    """By today's names, whichever version of the library saved them."""
    weights = {}
    for name, value in load_file(path).items():
        today = name.removeprefix("bert.").replace(".gamma", ".weight").replace(".beta", ".bias")
        weights[today] = value.astype(numpy.float32)
    return weights


def write_graph(config: Mapping[str, Any], weights: Weights, pooling: Pooling, path: Path) -> None:
    """The graph reads one text with no padding. A weight that is missing raises `KeyError`."""
    graph = _Graph(weights, config.get("layer_norm_eps", 1e-12))
    states = graph.embeddings()
    for number in range(config["num_hidden_layers"]):
        states = graph.layer(f"encoder.layer.{number}", states, config["num_attention_heads"])
    if pooling == "first":
        first = graph.node("Gather", states, graph.constant(numpy.array(0)), axis=1)
        states = graph.node("Tanh", graph.linear("pooler.dense", first))
    elif pooling == "mean":
        states = graph.node("ReduceMean", states, axes=[1], keepdims=0)
    onnx.save(graph.model(graph.linear("classifier", states)), path)


class _Graph:
    """Each method adds nodes, and returns the name of their result."""

    def __init__(self, weights: Weights, epsilon: float) -> None:
        self._weights, self._epsilon = weights, epsilon
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, value: Any) -> str:
        name = f"constant{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(value, name))
        return name

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        name = f"node{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def linear(self, name: str, states: str) -> str:
        product = self.node("MatMul", states, self.constant(self._weights[f"{name}.weight"].T))
        return self.node("Add", product, self.constant(self._weights[f"{name}.bias"]))

    def embeddings(self) -> str:
        words, places, types = (
            self._weights[f"embeddings.{name}_embeddings.weight"]
            for name in ("word", "position", "token_type")
        )
        zero, length = self.constant(numpy.array([0])), self.node("Shape", "input_ids", start=1)
        return self._normalised_sum(
            "embeddings",
            self.node("Gather", self.constant(words), "input_ids"),
            self.node("Slice", self.constant(places + types[0]), zero, length),
        )

    def layer(self, name: str, states: str, heads: int) -> str:
        parts = [f"{name}.attention.self.{part}" for part in ("query", "key", "value")]
        weight, bias = (
            self.constant(numpy.concatenate([self._weights[f"{part}.{kind}"] for part in parts]).T)
            for kind in ("weight", "bias")
        )
        attended = self.node("Attention", states, weight, bias, domain=_RUNTIME, num_heads=heads)
        mixed = self.linear(f"{name}.attention.output.dense", attended)
        states = self._normalised_sum(f"{name}.attention.output", mixed, states)
        wide = self.node("Gelu", self.linear(f"{name}.intermediate.dense", states), domain=_RUNTIME)
        narrow = self.linear(f"{name}.output.dense", wide)
        return self._normalised_sum(f"{name}.output", narrow, states)

    def model(self, logits: str) -> onnx.ModelProto:
        ids = helper.make_tensor_value_info("input_ids", TensorProto.INT64, [1, "tokens"])
        result = helper.make_tensor_value_info(logits, TensorProto.FLOAT, None)
        return helper.make_model(
            helper.make_graph(self._nodes, "bert", [ids], [result], self._constants),
            opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME, 1)],
            ir_version=8,
        )

    def _normalised_sum(self, name: str, first: str, second: str) -> str:
        scale, shift = (
            self.constant(self._weights[f"{name}.LayerNorm.{kind}"]) for kind in ("weight", "bias")
        )
        total = self.node("Add", first, second)
        return self.node("LayerNormalization", total, scale, shift, epsilon=self._epsilon)
