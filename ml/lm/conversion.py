"""A language model as 8-bit ONNX: ONNX Runtime GenAI's graph, with its products made of bytes.

With that library's own 8 bits, a prompt is read three times slower.
"""

import math
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx.helper import make_node
from onnx.numpy_helper import from_array, to_array
from scipy.linalg import hadamard

from ml.runtime import UserError

NETWORK, SIZES = "model.onnx", "genai_config.json"
GIVEN = ("input_ids", "attention_mask", "position_ids")  # a network's inputs, beside its cache
_CACHE = re.compile(r"past_key_values\.\d+\.(key|value)")
_CANNOT = "lm.model cannot be converted to run on a CPU. Serve it, and set lm.url."
_LARGEST = 63  # of a weight. With eight bits, sums overflow on a processor without VNNI
_ROTATED, _OWN = 32, "com.microsoft"  # elements; the domain of ONNX Runtime's own operations
_OPTIONS = "hf_token=false prune_lm_head=true shared_embeddings=false windowed_kv_cache=false"


def convert(source: Path, folder: Path) -> None:
    with TemporaryDirectory(dir=folder.parent) as whole:
        # In a process of its own, because it adds to `sys.path` and prints a line for each layer.
        builder = sys.executable, "-P", "-m", "onnxruntime_genai.models.builder", "-e", "cpu"
        places = "-i", str(source), "-o", whole, "-c", str(Path(whole, "cache"))
        command = [*builder, *places, "-p", "fp32", "--extra_options", *_OPTIONS.split()]
        if (done := subprocess.run(command, capture_output=True, errors="replace")).returncode:
            cause = done.stderr.strip().rpartition("\n")[2]
            raise UserError(f"{_CANNOT} {cause}")
        model = onnx.load(Path(whole, NETWORK), load_external_data=False)
        if any(
            each.name not in GIVEN and not _CACHE.fullmatch(each.name) for each in model.graph.input
        ):
            raise UserError(f"{_CANNOT} It has more than attention between its tokens.")
        _quantize(model.graph, whole)
        onnx.load_external_data_for_model(model, whole)
        onnx.save(model, folder / NETWORK, save_as_external_data=True, location="weights")
        shutil.copy(Path(whole, SIZES), folder)


def _quantize(graph: onnx.GraphProto, folder: str) -> None:
    weights, nodes = {each.name: each for each in graph.initializer}, list[onnx.NodeProto]()
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in weights:
            weight = to_array(weights[node.input[1]], folder)
            nodes += _product(graph, node.input[0], weight, node.output[0])
        else:
            nodes.append(node)
    used = {name for node in nodes for name in node.input}
    for name in weights.keys() - used:
        graph.initializer.remove(weights[name])
    graph.ClearField("node")
    graph.node.extend(nodes)


def _product(
    graph: onnx.GraphProto, given: str, weight: np.ndarray, product: str
) -> list[onnx.NodeProto]:
    """Each token has its own scale. A few of its elements are huge, so first both factors are
    rotated, which spreads those over their neighbours (Ashkboos et al. 2024)."""
    nodes = list[onnx.NodeProto]()

    def fixed(value: ArrayLike) -> str:
        name = f"{product}/fixed {len(graph.initializer)}"
        graph.initializer.append(from_array(np.array(value), name))
        return name

    def node(operation: str, *inputs: str, domain: str = "") -> str:
        nodes.append(make_node(operation, inputs, [f"{product}/{len(nodes)}"], domain=domain))
        return nodes[-1].output[0]

    size = math.gcd(len(weight), _ROTATED)
    rotation = hadamard(size, np.float32) / np.float32(size**0.5)
    weight = (rotation @ weight.reshape(-1, size, weight.shape[1])).reshape(weight.shape)
    steps = np.abs(weight).max(0).clip(1e-12) / _LARGEST
    groups = node("MatMul", node("Reshape", given, fixed([0, 0, -1, size])), fixed(rotation))
    rows = node("Reshape", groups, fixed([0, 0, -1]))
    largest = node("ReduceMax", node("Abs", rows), fixed([-1]))
    step, zero = fixed(np.float32(1 / 127)), fixed(np.uint8(128))
    ours = node("QuantizeLinear", node("Div", rows, largest), step, zero)
    theirs = fixed((weight / steps).round().astype(np.int8))
    small = node("MatMulIntegerToFloat", ours, theirs, step, fixed(steps), zero, domain=_OWN)
    return [*nodes, make_node("Mul", [small, largest], [product])]
