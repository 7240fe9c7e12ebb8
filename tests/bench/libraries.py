"""A problem's outputs from PyTorch and ONNX Runtime, and its true values."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import onnxruntime
import peers
import torch
import torch.nn.functional as F
from onnx import TensorProto, helper
from peers import Tensors
from problems import CONVOLUTIONS, NORMS, Problem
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
    return F.cross_entropy(
        x.movedim(p.axis, 1), labels, reduction="none", **p.parameters
    )


def cast(p: Problem, x: Tensor) -> Tensor:
    """Leaves the rounding to the store."""
    largest = min(torch.finfo(t).max for t in (p.dtype_of("y"), x.dtype))
    return x.clamp(-largest, largest) if p.parameters["saturate"] else x.clone()


def fused_attention(
    p: Problem, q: Tensor, k: Tensor, v: Tensor, **others: Tensor
) -> Tensor:
    if "softcap" in p.parameters:
        raise NotImplementedError
    is_causal = p.parameters.get("causal") == "top_left" and not (
        {"window"} & set(p.parameters) or others
    )
    mask = None if is_causal else p.attended()
    if (bias := others.get("bias")) is not None:
        mask = bias if mask is None else bias.masked_fill(~mask, -torch.inf)
    return F.scaled_dot_product_attention(
        q, k, v, mask, is_causal=is_causal, scale=p.attention_scale, enable_gqa=True
    )


def for_each_head(shared: Tensor, q: Tensor) -> Tensor:
    return (
        shared.repeat_interleave(q.shape[-3] // shared.shape[-3], -3)
        if q.dim() > 2
        else shared
    )


def scores_of(p: Problem, q: Tensor, k: Tensor, **others: Tensor) -> Tensor:
    scores = q @ for_each_head(k, q).mT * p.attention_scale
    if cap := p.parameters.get("softcap"):
        scores = cap * (scores / cap).tanh()
    scores = scores + others.get("bias", 0)
    return (
        scores
        if (mask := p.attended()) is None
        else scores.masked_fill(~mask, -torch.inf)
    )


def eager_attention(p: Problem, **inputs: Tensor) -> Tensor:
    return scores_of(p, **inputs).softmax(-1) @ for_each_head(inputs["v"], inputs["q"])


def rope(p: Problem, x: Tensor, positions: Tensor | None = None) -> Tensor:
    """With angles in f32 or wider, and their sines and cosines in x's dtype."""
    at = torch.arange(x.shape[-2]) if positions is None else positions
    half, wide = x.shape[-1] // 2, torch.promote_types(x.dtype, torch.float32)
    frequency = 1 / p.parameters.get("base", 10000) ** (
        torch.arange(half, dtype=wide) / half
    )
    angle = (at[:, None] if at.dim() == 2 else at)[..., None] * frequency
    cos, sin = angle.cos().to(x.dtype), angle.sin().to(x.dtype)
    is_half = p.parameters.get("layout", "half") == "half"
    a, b = x.chunk(2, -1) if is_half else (x[..., ::2], x[..., 1::2])
    return torch.stack(
        [a * cos - b * sin, b * cos + a * sin], -2 if is_half else -1
    ).flatten(-2)


def group_norm(p: Problem, x: Tensor, **affine: Tensor) -> Tensor:
    return F.group_norm(
        x, p.parameters.get("groups", 1), eps=p.parameters.get("eps", 1e-5), **affine
    )


def convolution(p: Problem, x: Tensor, **others: Tensor) -> Tensor:
    y: Tensor = getattr(F, p.op)(x, **others, **p.parameters)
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
    **dict.fromkeys(CONVOLUTIONS, convolution),
    "rope": rope,
    "group_norm": group_norm,
    "batch_norm": lambda p, x, **affine: F.batch_norm(
        x, None, None, training=True, **affine, **p.parameters
    ),
    "swiglu": lambda _, a, b: F.silu(a) * b,
    "geglu": lambda _, a, b: F.gelu(a) * b,
    "cumsum": lambda p, x: x.cumsum(p.axis),
    "l2_normalize": lambda p, x: F.normalize(x, dim=p.axis, **p.parameters),
    "binary_cross_entropy": lambda _, x, labels: F.binary_cross_entropy_with_logits(
        x, labels, reduction="none"
    ),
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
    if forwards.get(p.op) is eager_attention:
        gradients["lse"] = scores_of(p, **inputs).logsumexp(-1)
    return {"y": y.detach()} | gradients


def pytorch(p: Problem) -> Tensors:
    """Nothing where it has no kernel."""
    try:
        return autograd(p, p.inputs, FUSED)
    except NotImplementedError:
        return {}


def pytorch_on_cuda(p: Problem) -> Tensors:
    if not torch.cuda.is_available():
        return {}
    inputs = {name: tensor.cuda() for name, tensor in p.inputs.items()}
    with torch.device("cuda"):
        outputs = pytorch(
            replace(p, inputs=inputs, dy=None if p.dy is None else p.dy.cuda())
        )
    return {name: tensor.cpu() for name, tensor in outputs.items()}


def eager_pytorch(p: Problem) -> Tensors:
    return autograd(p, p.inputs, EAGER)


def true_values(p: Problem) -> Tensors:
    wide = {n: t.double() if t.is_floating_point() else t for n, t in p.inputs.items()}
    return autograd(p, wide, EXACT)


ONNX_NAMES = {name: op.onnx for name, op in peers.OPS.items() if op.onnx}
ONNX_NAMES |= {"matmul": "MatMul", "matmul_sum": "Gemm", "attention": "Attention"}
ONNX_NAMES |= dict.fromkeys(CONVOLUTIONS, "Conv") | {"cumsum": "CumSum"}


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
    if p.op in CONVOLUTIONS:
        sides, given = p.inputs["x"].dim() - 2, p.parameters
        lists = {
            "strides": [given["stride"]],
            "dilations": [given["dilation"]],
            "pads": [given["padding"]] * 2,
        }
        return p.inputs, {name: one * sides for name, one in lists.items()} | {
            "group": given["groups"]
        }
    if p.op == "cumsum":
        return p.inputs | {"axis": torch.tensor(p.axis)}, {}
    if p.op == "attention" and (
        "bias" in p.inputs or set(p.parameters) - {"scale", "softcap"}
    ):
        return None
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
