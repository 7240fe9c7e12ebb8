import re
import subprocess
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import torch
import torch.nn.functional as F
import ulpscope


def command_line(*arguments):
    return subprocess.run(
        ["ulpscope-cli", *arguments], capture_output=True, text=True, check=False
    )


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        (torch.float64, "f64"),
        (torch.float32, "f32"),
        (torch.float16, "f16"),
        (torch.bfloat16, "bf16"),
    ],
)
def test_a_verdict_goes_both_ways(dtype, name):
    x = torch.randn(8, 100, dtype=dtype)
    sound = ulpscope.check("softmax", got=x.softmax(-1), x=x)
    assert sound and sound.verdict == "rounding" and sound.outputs["y"]["dtype"] == name
    broken = ulpscope.check(
        "softmax", got=x.exp() / x[:, :64].exp().sum(-1, keepdim=True), x=x
    )
    assert (
        not broken and broken.verdict == "wrong" and broken.matches[0] == "dropped tail"
    )


def test_the_error_is_that_of_an_independent_reference():
    x = torch.randn(1000)
    truth = x.double().exp().numpy()
    ulps = np.abs(x.exp().numpy() - truth) / np.spacing(truth.astype(np.float32))
    assert ulpscope.check("exp", got=x.exp(), x=x).outputs["y"][
        "max_ulp"
    ] == pytest.approx(ulps.max(), abs=1e-6)


def test_gradients_are_judged_one_by_one():
    x, weight, dy = (
        torch.randn(4, 32, requires_grad=True),
        torch.randn(32, requires_grad=True),
        torch.randn(4, 32),
    )
    y = F.layer_norm(x, (32,), weight, eps=0.01)
    dx, dweight = torch.autograd.grad(y, (x, weight), dy)
    got = {"y": y, "dx": dx, "dweight": -dweight}
    report = ulpscope.check(
        "layer_norm", got=got, x=x, weight=weight, bias=None, dy=dy, eps=0.01
    )
    assert {name: one["verdict"] for name, one in report.outputs.items()} == {
        "y": "rounding",
        "dx": "rounding",
        "dweight": "wrong",
    }


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_gradients_that_are_summed_in_their_own_dtype_are_imprecise(dtype):
    def verdict(op, function, got, x, dy, **others):
        inputs = {"x": x.to(dtype).requires_grad_()} | {
            n: t.to(dtype).requires_grad_() for n, t in others.items()
        }
        (gradient,) = torch.autograd.grad(function(**inputs), inputs[got], dy.to(dtype))
        extra = {"padding": 1} if op == "conv2d" else {}
        return [
            ulpscope.check(
                op, got={f"d{got}": gradient * f}, dy=dy.to(dtype), **inputs, **extra
            ).passed
            for f in (1, 1.2)
        ]

    def convolved(x, weight):
        return F.conv2d(x, weight, padding=1)

    def normed(x, weight, bias):
        return F.layer_norm(x, (96,), weight, bias)

    for _ in range(5):
        image, filters = torch.randn(2, 8, 12, 17), torch.randn(8, 8, 3, 3) / 8
        assert verdict(
            "conv2d", convolved, "x", image, torch.randn_like(image), weight=filters
        ) == [True, False]
        # As under a causal mask, the first token has by far the largest gradient, and some rise and fall.
        dy = torch.randn(48, 96) / 10
        dy[0] = torch.randn(96)
        dy[-1] -= dy[0]
        dy[:, ::7] = torch.linspace(-0.2, 0.2, 48)[:, None] + dy[:, ::7] / 10
        assert verdict(
            "layer_norm",
            normed,
            "bias",
            torch.randn(48, 96),
            dy,
            weight=torch.ones(96),
            bias=torch.zeros(96),
        ) == [True, False]


def test_a_dv_that_is_summed_tile_by_tile_in_bf16_is_imprecise():
    torch.manual_seed(10)
    q, k, v = (
        (torch.randn(1, 48, 128, 16) * 0.58).bfloat16().requires_grad_()
        for _ in range(3)
    )
    dy = torch.randn(1, 48, 128, 16).bfloat16()
    (dv,) = torch.autograd.grad(
        F.scaled_dot_product_attention(q, k, v, is_causal=True), v, dy
    )
    reports = [
        ulpscope.check(
            "attention", got={"dv": dv * f}, q=q, k=k, v=v, dy=dy, causal="top_left"
        )
        for f in (1, 1.02)
    ]
    assert [report.passed for report in reports] == [True, False]


@pytest.mark.parametrize(
    "dtype",
    [np.float32, np.float16, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ">f4"],
)
def test_any_view_arrives_as_it_is(dtype):
    draws = np.random.default_rng(1)
    whole = draws.normal(size=(6, 7, 20)).astype(dtype)
    for _ in range(40):
        view = whole[
            tuple(
                slice(None, None, draws.choice([1, 1, -1, 2, -3, 9])) for _ in range(3)
            )
        ]
        view = view.transpose(draws.permutation(3))
        view = np.broadcast_to(view[:1], view.shape) if draws.random() < 0.2 else view
        report = ulpscope.check(
            "relu", got=np.maximum(view.astype(np.float64), 0).astype(dtype), x=view
        )
        assert report.json["max_ulp"] == 0
        assert (
            np.array_equal(report.inputs["x"], view)
            and report.inputs["x"].dtype.name == view.dtype.name
        )


def test_strides_reach_the_diagnosis():
    x = torch.randn(16, 16).T
    assert (
        ulpscope.check("softmax", got=x.T.softmax(-1), x=x).matches[0]
        == "strides ignored"
    )


def test_dlpack_keeps_bf16():
    class Foreign:
        def __init__(self, tensor):
            self.__dlpack__, self.__dlpack_device__ = (
                tensor.__dlpack__,
                tensor.__dlpack_device__,
            )

    x = torch.randn(3, 9, dtype=torch.bfloat16)
    report = ulpscope.check("sigmoid", got=Foreign(x.sigmoid()), x=Foreign(x))
    assert report and report.json["dtype"] == "bf16"


def test_keywords_are_inputs_parameters_and_options(tmp_path, monkeypatch):
    x, labels, image, filters = (
        torch.randn(4, 9),
        torch.tensor([0, 8, 3, 3]),
        torch.randn(1, 2, 8, 8),
        torch.randn(3, 2, 3, 3),
    )
    assert ulpscope.check("softmax", got=x.softmax(0), x=x, axis=0)
    assert ulpscope.check("softmax", got=x.softmax(0), x=x, dim=0)
    assert ulpscope.check("sum", got=x.numpy().sum(), x=x.numpy(), axis=None)
    assert ulpscope.check(
        "mean", got=image.mean((1, 3), True), x=image, axis=(1, 3), keepdims=True
    )
    assert ulpscope.check(
        "cross_entropy",
        got=F.cross_entropy(x, labels, reduction="none"),
        x=x,
        labels=labels,
    )
    assert ulpscope.check(
        "masked_softmax", got=x.where(x < 1, -torch.inf).softmax(-1), x=x, mask=x < 1
    )
    assert ulpscope.check(
        "conv2d",
        got=F.conv2d(image, filters, stride=(2, 1)),
        x=image,
        weight=filters,
        stride=(2, 1),
    )
    assert ulpscope.check(
        "cast", got=x.to(torch.float8_e5m2), x=x, to=torch.float8_e5m2
    )
    assert ulpscope.check("softmax", got=[0.5, 0, 0.5], x=[1, -np.inf, 1])
    assert ulpscope.check("relu", got=torch.empty(0, 3), x=torch.empty(0, 3))
    monkeypatch.chdir(tmp_path)
    ulpscope.check("exp", got=x.exp(), x=x, out="truths")
    assert np.allclose(
        np.load("truths/y.npy"), x.double().exp().numpy(), rtol=1e-14, atol=0
    )


@pytest.mark.parametrize(
    ("op", "keywords", "options"),
    [
        ("sofmax", {}, []),
        ("softmax", {"axis": 5}, ["--axis=5"]),
        ("layer_norm", {"eps": -1}, ["--set", "eps=-1"]),
        ("softmax", {"dtype": "f3"}, ["--dtype=f3"]),
        ("matmul", {}, []),
        ("softmax", {"colour": "red"}, ["--colour=red"]),
    ],
)
def test_bad_input_gets_the_command_lines_message(op, keywords, options):
    printed = command_line(
        "check", op, *options, "--in", "x=[1,2]", "--got", "y=[1,2]"
    ).stderr
    with pytest.raises(ValueError) as refusal:
        ulpscope.check(op, got=np.array([1.0, 2.0]), x=np.array([1.0, 2.0]), **keywords)
    assert f"ulpscope-cli: {refusal.value}\n" == printed


def test_tensors_that_we_cannot_hold_are_named():
    with pytest.raises(ValueError, match="x: .*complex64"):
        ulpscope.check("exp", got=torch.ones(2), x=torch.ones(2, dtype=torch.complex64))
    with pytest.raises(ValueError, match="y: .*rank"):
        ulpscope.check("exp", got=np.ones((1,) * 9), x=np.ones(1))
    with pytest.raises(ValueError, match="dx"):
        ulpscope.check("exp", got={"dx": None}, x=np.ones(1), dy=1)


def test_a_failure_gives_its_cause_its_input_and_a_command():
    x = torch.zeros(50, 2)
    x[31] = torch.tensor([100.0, 101.0])
    with pytest.raises(
        AssertionError,
        match=r"(?s)overflowed.*\[\[100, 101\]\].*Open it with: ulpscope /",
    ) as failure:
        ulpscope.assert_sound(
            "softmax", got=x.exp() / x.exp().sum(-1, keepdim=True), x=x
        )
    assert command_line("check", str(failure.value).split()[-1]).returncode == 1
    assert (
        ulpscope.assert_sound("softmax", got=x.softmax(-1), x=x).verdict == "rounding"
    )


def test_a_report_keeps_the_values_that_were_judged(tmp_path: Path):
    x = torch.randn(3, 5)
    before, report = x.clone(), ulpscope.check("softmax", got=x.softmax(-1), x=x)
    x.zero_()
    report.save(tmp_path / "kept.ulpscope")
    assert report.inputs["x"].equal(before)
    assert command_line("check", tmp_path / "kept.ulpscope").returncode == 0


def test_a_notebook_shows_where_the_error_is():
    x = torch.randn(4, 8)
    y = x.relu()
    y[2, 5] = torch.nan
    page = ulpscope.check(
        "custom", got=y, x=x, formula="y = where(x<0, 0, x)"
    )._repr_html_()
    fills = {
        (int(row), int(column)): fill
        for column, row, fill in re.findall(r'x="(\d)" y="(\d)".*?fill="(.*?)"', page)
    }
    assert ">wrong<" in page and len(fills) == 32
    assert [place for place, fill in fills.items() if fill != fills[0, 0]] == [(2, 5)]
