"""A problem's outputs from PyTorch and ONNX Runtime, and its true values."""

from collections.abc import Callable
from typing import Any

import onnxruntime
import peers
import torch
import torch.nn.functional as F
from onnx import TensorProto, helper
from peers import Tensors
from problems import NORMS, Problem
from torch import Tensor


def norm(
    p: Problem, x: Tensor, weight: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    x = x.movedim(p.axis, -1)
    if p.op == "layer_norm":
        y = F.layer_norm(x, x.shape[-1:], weight, bias, **p.parameters)
    else:
        y = F.rms_norm(x, [x.shape[-1]], weight, **p.parameters)
        y = y if bias is None else y + bias
    return y.movedim(-1, p.axis)


def masked_log_softmax(p: Problem, x: Tensor, mask: Tensor) -> Tensor:
    """Masks again, so that dy is ignored at masked entries."""
    y = x.masked_fill(~mask, -torch.inf).log_softmax(p.axis)
    return y.masked_fill(~mask, -torch.inf)


def cross_entropy(p: Problem, x: Tensor, labels: Tensor) -> Tensor:
    if labels.is_floating_point():
        labels = labels.movedim(p.axis, 1)
    return F.cross_entropy(x.movedim(p.axis, 1), labels, reduction="none")


def cast(p: Problem, x: Tensor) -> Tensor:
    """Leaves the rounding to the store."""
    largest = min(torch.finfo(t).max for t in (p.dtype_of("y"), x.dtype))
    return x.clamp(-largest, largest) if p.parameters["saturate"] else x.clone()


def fused_attention(p: Problem, mask: Tensor | None = None, **qkv: Tensor) -> Tensor:
    q, k, v = qkv.values()
    return F.scaled_dot_product_attention(q, k, v, mask, **p.parameters)


def eager_attention(p: Problem, mask: Tensor | None = None, **qkv: Tensor) -> Tensor:
    q, k, v = qkv.values()
    scores = q @ k.mT * p.attention_scale
    if mask is not None:
        scores = scores.masked_fill(~mask, -torch.inf)
    y: Tensor = scores.softmax(-1) @ v
    return y


def as_timed(p: Problem, **inputs: Tensor) -> Tensor:
    op = (peers.OPS | peers.PRODUCTS)[p.op]
    return op.torch(*inputs.values(), *[p.axis] * op.has_axis)


Forwards = dict[str, Callable[..., Tensor]]
FUSED: Forwards = {
    **dict.fromkeys(NORMS, norm),
    "masked_log_softmax": masked_log_softmax,
    "cross_entropy": cross_entropy,
    "cast": cast,
    "attention": fused_attention,
    "affine": lambda p, x: x * p.parameters["scale"] + p.parameters["shift"],
    "matmul_sum": lambda p, a, b, c: torch.addmm(c, a, b, **p.parameters),
    "take_along_axis": lambda p, x, indices: x.gather(
        p.axis, indices % x.shape[p.axis]
    ),
}
EAGER = FUSED | {"attention": eager_attention}
# PyTorch's softplus returns x above 20, which is short of f64's precision.
EXACT = EAGER | {"softplus": lambda _, x: F.softplus(x, threshold=50)}


def autograd(p: Problem, inputs: Tensors, forwards: Forwards) -> Tensors:
    leaves = {name: inputs[name].clone().requires_grad_() for name in p.differentiated}
    y = forwards.get(p.op, as_timed)(p, **inputs | leaves)
    if p.dy is not None:
        torch.autograd.backward(y, p.dy.to(y.dtype))
    gradients = {f"d{n}": t.grad for n, t in leaves.items() if t.grad is not None}
    return {"y": y.detach()} | gradients


def pytorch(p: Problem) -> Tensors:
    return autograd(p, p.inputs, FUSED)


def eager_pytorch(p: Problem) -> Tensors:
    return autograd(p, p.inputs, EAGER)


def true_values(p: Problem) -> Tensors:
    wide = {n: t.double() if t.is_floating_point() else t for n, t in p.inputs.items()}
    return autograd(p, wide, EXACT)


ONNX_NAMES = {name: op.onnx for name, op in peers.OPS.items() if op.onnx}
ONNX_NAMES |= {"matmul": "MatMul", "matmul_sum": "Gemm", "attention": "Attention"}


def onnx_arguments(p: Problem) -> tuple[Tensors, dict[str, Any]] | None:
    """The node's inputs and attributes, if one node can compute the problem."""
    if p.op not in ONNX_NAMES or p.dtype == "bf16":
        return None
    if p.op == "cast":
        fits = p.parameters == {"to": "f16", "saturate": False}
        return (p.inputs, {"to": TensorProto.FLOAT16}) if fits else None
    if p.op in NORMS:
        x = p.inputs["x"]
        fits = p.axis == -1 and (p.op == "layer_norm" or "bias" not in p.inputs)
        inputs = {"x": x, "weight": x.new_ones(x.shape[-1])} | p.inputs
        return (inputs, {"epsilon": p.parameters["eps"]}) if fits else None
    if p.op in peers.PRODUCTS:
        return p.inputs, {name: float(value) for name, value in p.parameters.items()}
    if ONNX_NAMES[p.op].startswith("Reduce"):
        return p.inputs | {"axes": torch.tensor([p.axis])}, {"keepdims": 0}
    op = peers.OPS[p.op]
    return p.inputs, op.attributes | ({"axis": p.axis} if op.has_axis else {})


def onnx_runtime(p: Problem) -> Tensors:
    """Forward only, and nothing where it has no kernel."""
    if not (arguments := onnx_arguments(p)):
        return {}
    inputs, attributes = arguments
    feed = {name: tensor.numpy() for name, tensor in inputs.items()}
    described = [
        helper.make_tensor_value_info(
            n, helper.np_dtype_to_tensor_dtype(a.dtype), a.shape
        )
        for n, a in feed.items()
    ]
    node = helper.make_node(ONNX_NAMES[p.op], list(feed), ["y"], **attributes)
    output = helper.make_empty_tensor_value_info("y")
    graph = helper.make_graph([node], "op", described, [output])
    opsets = [helper.make_opsetid("", 23)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    return {"y": torch.from_numpy(session.run(None, feed)[0])}
