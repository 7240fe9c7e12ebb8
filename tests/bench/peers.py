"""Each op as PyTorch and ONNX Runtime compute it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import onnxruntime
import torch
import torch.nn.functional as F
from common import median_ms
from onnx import helper

Tensors = dict[str, torch.Tensor]


@dataclass
class Op:
    """`torch` takes the inputs and, if the op has one, the axis."""

    torch: Callable[..., torch.Tensor]
    onnx: str = ""
    has_axis: bool = False
    inputs: tuple[str, ...] = ("x",)
    attributes: dict[str, Any] = field(default_factory=dict)


def along(norm: Callable[..., torch.Tensor]) -> Callable[..., torch.Tensor]:
    """PyTorch's norms take only the last axis."""
    return lambda x, d: norm(x.movedim(d, -1), (x.shape[d],), eps=1e-5).movedim(-1, d)


def masked(function: Callable[..., torch.Tensor]) -> Op:
    def apply(x: torch.Tensor, mask: torch.Tensor, axis: int) -> torch.Tensor:
        return function(x.masked_fill(~mask, -torch.inf), axis)

    return Op(apply, "", True, ("x", "mask"))


PAIR = ("a", "b")
OPS = {
    "softmax": Op(torch.softmax, "Softmax", True),
    "log_softmax": Op(torch.log_softmax, "LogSoftmax", True),
    "masked_softmax": masked(torch.softmax),
    "masked_log_softmax": masked(torch.log_softmax),
    "logsumexp": Op(torch.logsumexp, "ReduceLogSumExp", True),
    "cross_entropy": Op(
        lambda x, p, d: -(p * x.log_softmax(d)).sum(d), "", True, ("x", "labels")
    ),
    "layer_norm": Op(along(F.layer_norm), "LayerNormalization", True),
    "rms_norm": Op(along(F.rms_norm), "RMSNormalization", True),
    "sum": Op(torch.sum, "ReduceSum", True),
    "mean": Op(torch.mean, "ReduceMean", True),
    "max": Op(torch.amax, "ReduceMax", True),
    "variance": Op(lambda x, d: x.var(d, correction=0), "", True),
    "take_along_axis": Op(
        lambda x, i, d: x.gather(d, i), "GatherElements", True, ("x", "indices")
    ),
    "cumsum": Op(torch.cumsum, "", True),
    "l2_normalize": Op(lambda x, d: F.normalize(x, dim=d), "", True),
    "swiglu": Op(lambda a, b: F.silu(a) * b, inputs=PAIR),
    "geglu": Op(lambda a, b: F.gelu(a) * b, inputs=PAIR),
    "binary_cross_entropy": Op(
        lambda x, p: F.binary_cross_entropy_with_logits(x, p, reduction="none"),
        inputs=("x", "labels"),
    ),
    "sigmoid": Op(torch.sigmoid, "Sigmoid"),
    "silu": Op(F.silu),
    "softplus": Op(F.softplus, "Softplus"),
    "gelu": Op(F.gelu, "Gelu"),
    "gelu_tanh": Op(
        lambda x: F.gelu(x, approximate="tanh"),
        "Gelu",
        attributes={"approximate": "tanh"},
    ),
    "tanh": Op(torch.tanh, "Tanh"),
    "relu": Op(torch.relu, "Relu"),
    "exp": Op(torch.exp, "Exp"),
    "log": Op(torch.log, "Log"),
    "affine": Op(lambda x: x * 1.0 + 0.0),
    "cast": Op(lambda x: x.to(torch.float16), "Cast", attributes={"to": 10}),
    "add": Op(torch.add, "Add", inputs=PAIR),
    "sub": Op(torch.sub, "Sub", inputs=PAIR),
    "mul": Op(torch.mul, "Mul", inputs=PAIR),
    "div": Op(torch.div, "Div", inputs=PAIR),
}
PRODUCTS = {
    "matmul": Op(torch.matmul, inputs=PAIR),
    "matmul_sum": Op(lambda a, b, c: torch.addmm(c, a, b), inputs=("a", "b", "c")),
    "attention": Op(F.scaled_dot_product_attention, inputs=("q", "k", "v")),
}


def torch_ms(op: Op, tensors: Tensors, axis: int) -> float:
    """With the backward pass if there is a dy."""
    inputs = [tensors[name].detach() for name in op.inputs]
    arguments = [*inputs, axis] if op.has_axis else inputs
    if "dy" not in tensors:
        return median_ms(lambda: op.torch(*arguments))
    floats = [t.requires_grad_() for t in inputs if t.is_floating_point()]
    dy = tensors["dy"].to(op.torch(*arguments).dtype)
    return median_ms(lambda: torch.autograd.grad(op.torch(*arguments), floats, dy))


def onnx_ms(op: Op, tensors: Tensors, axis: int) -> float | None:
    """Nothing where ONNX Runtime has no such kernel, as for bf16 and for gradients."""
    x = tensors[op.inputs[0]]
    is_norm = op.onnx.endswith("Normalization")
    if not op.onnx or "dy" in tensors or x.dtype == torch.bfloat16:
        return None
    if is_norm and axis != x.dim() - 1:
        return None
    feed = {name: tensors[name].numpy() for name in op.inputs}
    attributes = dict(op.attributes)
    if op.onnx.startswith("Reduce"):
        feed["axes"] = torch.tensor([axis]).numpy()
    elif op.has_axis:
        attributes["axis"] = axis
    if is_norm:
        feed["scale"] = torch.ones(x.shape[-1], dtype=x.dtype).numpy()
    described = [
        helper.make_tensor_value_info(
            name, helper.np_dtype_to_tensor_dtype(array.dtype), array.shape
        )
        for name, array in feed.items()
    ]
    node = helper.make_node(op.onnx, list(feed), ["y"], **attributes)
    output = helper.make_empty_tensor_value_info("y")
    graph = helper.make_graph([node], "op", described, [output])
    opset = helper.make_opsetid("", 23)
    model = helper.make_model(graph, opset_imports=[opset], ir_version=10)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    except onnxruntime.capi.onnxruntime_pybind11_state.NotImplemented:
        return None
    return median_ms(lambda: session.run(None, feed))
