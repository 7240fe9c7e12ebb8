import copy
import dataclasses
import json
import subprocess

import pytest
import torch
import torch.nn.functional as F
import ulpscope
from torch import nn
from torch.utils.checkpoint import checkpoint
from transformer import Formula, transformer

DTYPES = [torch.float32, torch.bfloat16]


def tokens(dtype=torch.float32):
    return torch.randn(2, 24, 64).to(dtype)


def textbook_norm(x):
    mean = x.mean(-1, keepdim=True)
    return (x - mean) / (
        (x * x).mean(-1, keepdim=True) - mean * mean + 1e-5
    ).abs().sqrt()


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_sound_transformer_has_no_problem(dtype):
    trace = ulpscope.trace(transformer().to(dtype), tokens(dtype), backward=True)
    assert trace.first_problem is None and trace
    for backward in (False, True):
        judged = {
            (node.module, node.op)
            for node in trace.nodes
            if node.backward == backward and node.verdict != "not judged"
        }
        assert judged >= {
            ("0.norm1", "layer_norm"),
            ("2.attention", "attention"),
            ("3.mlp.1", "gelu"),
        }
    assert any(node.neginf and node.verdict == "not judged" for node in trace.nodes)


def test_an_f16_overflow_is_named():
    model = transformer()
    with torch.no_grad():
        model[2].mlp[0].weight *= 300
        model[2].mlp[2].weight *= 3000
    wide = ulpscope.trace(model, tokens())
    assert (
        wide.first_problem is None
        and wide.must_stay_wide["f16"][0] == "2.mlp.2"
        and wide.must_stay_wide["e4m3"][0] == "2.mlp.0"
    )
    narrow = ulpscope.trace(model.half(), tokens(torch.float16))
    node = narrow.first_problem
    assert narrow.must_stay_wide["f16"][0] == "2.mlp.2" and node.headroom["f16"] < 1
    assert (node.module, node.problem) == (
        "2.mlp.2",
        "makes_specials",
    ) and "overflow f16" in node.explanation


@pytest.mark.parametrize(
    ("dtype", "offset"), [(torch.float32, 300), (torch.bfloat16, 12)]
)
def test_a_cancelling_variance_is_named(dtype, offset):
    model = transformer().to(dtype)
    model[1].norm2 = Formula(lambda x: textbook_norm(x + offset))
    node = ulpscope.trace(model, tokens(dtype)).first_problem
    assert (node.module, node.op, node.verdict, node.problem) == (
        "1.norm2",
        "sub",
        "rounding",
        "loses_digits",
    )
    model[1].norm2 = Formula(textbook_norm)
    assert ulpscope.trace(model, tokens(dtype), backward=True).first_problem is None


def test_a_nan_gradient_is_named():
    model = transformer()
    model[3].mlp[1] = Formula(lambda x: torch.where(x > 0, (x * (x > 0)).sqrt(), 0))
    assert ulpscope.trace(model, tokens()).first_problem is None
    node = ulpscope.trace(model, tokens(), backward=True).first_problem
    assert (node.module, node.backward) == ("3.mlp.1", True) and node.nan > 0


@pytest.mark.filterwarnings("ignore:Warning only once")
def test_a_wrong_kernel_is_named():
    model = transformer()
    with torch.library._scoped_library("aten", "IMPL") as library:
        library.impl(
            "gelu", lambda x, approximate="none": x * (1.702 * x).sigmoid(), "CPU"
        )
        node = ulpscope.trace(model, tokens()).first_problem
    assert (node.module, node.op, node.verdict) == ("0.mlp.1", "gelu", "wrong")


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_special_weight_is_named(value):
    model = transformer()
    model[1].attention.v.weight.data[3, 5] = value
    node = ulpscope.trace(model, tokens()).first_problem
    assert (node.module, node.problem) == ("1.attention.v", "brings_specials")


@pytest.mark.parametrize(
    "masked",
    [
        lambda x, keep: x + keep.to(x.dtype).log(),
        lambda x, keep: x + torch.where(keep, 0, -1e9).to(x.dtype),
        lambda x, keep: (
            x * 20 + torch.zeros_like(x).masked_fill_(~keep, torch.finfo(x.dtype).min)
        ),
    ],
)
def test_a_mask_is_no_problem(masked):
    x, keep = torch.randn(8, 8).half(), torch.ones(8, 8, dtype=torch.bool).tril()
    assert (
        ulpscope.trace(
            lambda x: masked(x, keep).softmax(-1, torch.float32), x
        ).first_problem
        is None
    )


def test_a_mask_that_leaves_nothing_is_a_problem():
    assert (
        ulpscope.trace(
            lambda x: (x - torch.inf).softmax(-1), torch.ones(3)
        ).first_problem.op
        == "softmax"
    )


@pytest.mark.parametrize("dtype", [*DTYPES, torch.float16])
def test_padding_on_the_left_is_no_problem(dtype):
    def model(q):
        keep = torch.ones(12, 12, dtype=torch.bool).tril() & (torch.arange(12) >= 3)
        mask = torch.zeros(12, 12, dtype=dtype).masked_fill(
            ~keep, torch.finfo(dtype).min
        )
        return F.scaled_dot_product_attention(q, q.flip(-1), q, mask), (
            q @ q.flip(-1).mT / 4 + mask
        ).softmax(-1) @ q

    trace = ulpscope.trace(
        model, torch.randn(1, 2, 12, 16, dtype=dtype, requires_grad=True), backward=True
    )
    assert trace.first_problem is None and trace.must_stay_wide["f16"] == []


@pytest.mark.parametrize(
    "model",
    [
        lambda x: F.layer_norm(x, (64,)),
        lambda x: F.cross_entropy(x + 12 * torch.eye(8, 64), torch.arange(8)),
        lambda x: (x * (torch.arange(8) > 0)[:, None]).norm(dim=-1),
        lambda x: x.relu().sqrt(),
        lambda x: (half := x.half()) + ((half * 64).round() / 64 - half).detach(),
    ],
)
def test_what_does_no_harm_is_no_problem(model):
    assert (
        ulpscope.trace(
            model, torch.randn(8, 64, requires_grad=True), backward=True
        ).first_problem
        is None
    )


def test_modules_are_known_through_dataclasses_and_checkpoints():
    @dataclasses.dataclass
    class Output:
        loss: torch.Tensor

    model = nn.Sequential(Formula(lambda x: Output((x * 0).sqrt().sum())))
    assert (
        ulpscope.trace(
            model, torch.ones(2, requires_grad=True), backward=True
        ).first_problem.module
        == "0"
    )
    model = Formula(lambda x: checkpoint(model.inner, x, use_reentrant=False))
    model.inner = nn.Sequential(nn.Linear(4, 4), nn.GELU(), nn.Linear(4, 4))
    nodes = ulpscope.trace(model, torch.randn(2, 4), backward=True).nodes
    assert {node.module for node in nodes if node.operator == "gelu"} == {"inner.1"}


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested")
def test_nested_tensors_are_passed_over():
    model = nn.TransformerEncoder(
        nn.TransformerEncoderLayer(16, 2, 32, batch_first=True), 1
    ).eval()
    with torch.no_grad():
        assert ulpscope.trace(
            model,
            torch.randn(2, 5, 16),
            src_key_padding_mask=torch.arange(5) >= torch.tensor([[5], [3]]),
        )


def test_a_minus_infinity_that_stays_is_a_problem():
    assert (
        ulpscope.trace(lambda x: x.log() * 2, torch.zeros(3)).first_problem.op == "log"
    )


@pytest.mark.parametrize("dtype", DTYPES)
def test_drift_is_that_of_a_separate_run_in_f64(dtype):
    class Busy(nn.Module):
        def __init__(self):
            super().__init__()
            self.blocks = transformer(blocks=2)

        def forward(self, x):
            y = torch.empty_like(x)
            y[..., :32] = self.blocks(x)[..., 32:]
            y[..., 32:] = x[..., :32] * 0.3
            y.mT[:, ::2].mul_(1.7)
            return torch.cat([y, y.flip(0)]) * 1.1

    model, x = Busy().to(dtype), tokens(dtype)
    truth, got = copy.deepcopy(model).double()(x.double()), model(x)
    last = ulpscope.trace(model, x).nodes[-1]
    assert last.drift == pytest.approx(
        ((got - truth).norm() / truth.norm()).item(), rel=1e-6
    )
    assert last.made < last.inherited
    assert last.headroom["f16"] == pytest.approx(
        65504 / max(got.abs().max().item(), truth.abs().max().item())
    )


def test_the_model_runs_as_it_would_untraced():
    def made():
        torch.manual_seed(1)
        return nn.Sequential(
            nn.Conv2d(2, 4, 3),
            nn.BatchNorm2d(4),
            nn.ReLU(True),
            nn.Dropout(),
            nn.GroupNorm(2, 4),
        )

    x, outputs = torch.randn(3, 2, 8, 8), []
    plain = made()
    expected = plain(x)
    model = made()
    model.register_forward_hook(lambda *call: outputs.append(call[2]))
    trace = ulpscope.trace(model, x, backward=True)
    assert (
        len(outputs) == 1
        and outputs[0].equal(expected)
        and model[1].running_mean.equal(plain[1].running_mean)
    )
    assert (
        all(weight.grad is None for weight in model.parameters())
        and not model[0]._forward_hooks
    )
    assert trace.first_problem is None
    assert {
        node.op
        for node in trace.nodes
        if node.backward and node.verdict != "not judged"
    } >= {"conv2d", "batch_norm", "relu", "group_norm"}


def test_inference_mode_is_traced_op_by_op():
    model = transformer(blocks=1)
    with torch.inference_mode():
        inferred = ulpscope.trace(model, tokens())
    assert [node.op for node in inferred.nodes] == [
        node.op for node in ulpscope.trace(model, tokens()).nodes
    ]


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_operator_that_we_know_is_judged(dtype):
    def model(x, w):
        p = x.sigmoid()
        yield from (
            x + p,
            x - p,
            x * p,
            x / p,
            x + 0.1,
            x - 0.1,
            0.1 - x,
            x * 0.1,
            x / 0.1,
            -x,
            x**3,
        )
        yield from (
            x @ w,
            x @ w[0],
            x[0] @ w[0],
            x[None] @ w[None],
            torch.addmm(x, x, w, beta=0.5, alpha=2),
        )
        yield torch.baddbmm(x[None], x[None], w[None])
        yield from (
            x.softmax(0),
            x.log_softmax(1),
            x.sum(),
            x.sum(0),
            x.mean((0, 1)),
            x.amax(1),
            x.cumsum(0),
        )
        yield from (
            x.logsumexp(1),
            x.var(1, correction=0),
            x.exp(),
            p.log(),
            x.tanh(),
            F.silu(x),
            F.softplus(x),
        )
        yield from (
            F.gelu(x, approximate="tanh"),
            x.half(),
            p.sqrt(),
            p.rsqrt(),
            p.reciprocal(),
            x.erf(),
            x.expm1(),
        )
        yield from (
            p.log1p(),
            x.sin(),
            x.cos(),
            F.layer_norm(x, (8, 8)),
            F.conv1d(x[None], w[..., None], padding=1),
        )
        yield F.binary_cross_entropy_with_logits(x, p, reduction="none")

    trace = ulpscope.trace(
        lambda *inputs: list(model(*inputs)),
        torch.randn(8, 8).to(dtype),
        torch.randn(8, 8).to(dtype),
    )
    assert len(trace.nodes) > 40
    assert [
        node for node in trace.nodes if node.verdict not in ("rounding", "imprecise")
    ] == []


def test_what_we_cannot_hold_is_passed_over():
    def model(x):
        return (
            torch.fft.rfft(x)
            .abs()
            .to_sparse()
            .to_dense()
            .reshape((1,) * 9 + (-1,))
            .exp()
            .flatten()
            * 2
        )

    assert ulpscope.trace(model, torch.randn(8)).nodes[-1].verdict == "rounding"


def test_a_models_own_error_passes_through():
    with pytest.raises(RuntimeError, match="normalized_shape"):
        ulpscope.trace(transformer(), torch.randn(2, 3, 5))
    with pytest.raises(ValueError, match="keep names '9'"):
        ulpscope.trace(transformer(), tokens(), keep="9")
    with pytest.raises(ValueError, match="requires grad"):
        ulpscope.trace(torch.exp, torch.ones(2), backward=True)


def test_a_saved_trace_has_the_same_nodes(tmp_path):
    trace = ulpscope.trace(
        nn.Sequential(nn.Linear(4, 4), Formula(torch.log)),
        torch.randn(3, 4),
        backward=True,
    )
    trace.save(tmp_path / "model.trace")
    shown = subprocess.run(
        ["ulpscope-cli", "show", tmp_path / "model.trace", "--json"],
        capture_output=True,
        check=True,
    )
    assert json.loads(shown.stdout) == trace.json and trace.first_problem.module == "1"
