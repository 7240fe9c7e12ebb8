import subprocess

import numpy as np
import pytest
import torch
import torch.nn.functional as F
import ulpscope

SOUND = {
    "softmax": lambda x: x.softmax(-1),
    "layer_norm": lambda x: F.layer_norm(x, x.shape[-1:]),
    "silu": F.silu,
    "attention": F.scaled_dot_product_attention,
}
QUICK = {"cases": 120, "seconds": 600, "longest": 300}


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("op", SOUND)
def test_pytorchs_own_kernels_pass(op, dtype):
    report = ulpscope.assert_sound(op, SOUND[op], dtype=dtype, **QUICK)
    assert report.json["cases"] > 100 and report.inputs == {}


def test_the_smallest_failure_comes_back(tmp_path):
    def kernel(x):
        return np.exp(x) / np.exp(x).sum(-1, keepdims=True)

    report = ulpscope.hunt("softmax", kernel, **QUICK)
    assert (
        "NaN once the largest entry passes 88.7" in report.explanation
        and report.matches[0] == "naive"
    )
    with np.errstate(all="ignore"):
        assert report.inputs["x"].size == 1 and np.isnan(kernel(**report.inputs)).all()
    report.save(tmp_path / "found.ulpscope")
    assert (
        subprocess.run(
            ["ulpscope-cli", "check", tmp_path / "found.ulpscope"], check=False
        ).returncode
        == 1
    )


def test_a_wrong_gradient_is_found_only_with_gradients():
    def kernel(x):
        return x * x.sigmoid().detach()

    assert ulpscope.hunt("silu", kernel, dtype=torch.float32, **QUICK)
    report = ulpscope.hunt("silu", kernel, dtype=torch.float32, gradients=True, **QUICK)
    assert (report.outputs["y"]["verdict"], report.outputs["dx"]["verdict"]) == (
        "rounding",
        "wrong",
    )
    assert ulpscope.hunt("silu", F.silu, dtype=torch.float32, gradients=True, **QUICK)


def test_views_are_tried_unless_the_kernel_is_spared_them():
    def kernel(x):
        return x.as_strided(x.shape, (x.shape[1], 1)).softmax(-1)

    with pytest.raises(
        AssertionError, match="(?s)on a transposed view.*strides ignored.*Open it with"
    ):
        ulpscope.assert_sound("softmax", kernel, dtype=torch.bfloat16, **QUICK)
    assert ulpscope.hunt(
        "softmax", kernel, dtype=torch.bfloat16, contiguous=True, **QUICK
    )


def test_optional_inputs_and_parameters_are_passed():
    def hunt(kernel):
        return ulpscope.hunt(
            "rms_norm",
            kernel,
            dtype=torch.float32,
            optional=["weight"],
            eps=1e-3,
            **QUICK,
        )

    assert hunt(lambda x, w: F.rms_norm(x, x.shape[-1:], w, 1e-3))
    assert hunt(
        lambda x, eps=1e-3, weight=None: F.rms_norm(x, x.shape[-1:], weight, eps)
    )
    assert not hunt(lambda x, w: F.rms_norm(x, x.shape[-1:], 1 + w, 1e-3))


@pytest.mark.parametrize(
    ("kernel", "finding"),
    [
        (lambda x: np.maximum(x, 0, out=x), "changes its input"),
        (lambda x: None, "returns no tensor"),
        (lambda x: np.maximum(x, 0).astype(np.float16), "is f16, where f32 is due"),
        (lambda x: np.maximum(x, 0)[..., :32], "wrong shape once the length passes 32"),
        (
            lambda x: np.maximum(x, 0) * [1, 1][x.shape[1] // 50],
            "crashes once the length passes 99. It raises IndexError",
        ),
    ],
)
def test_misconduct_is_named(kernel, finding):
    assert finding in ulpscope.hunt("relu", kernel, **QUICK).explanation


def test_a_kernel_may_refuse_cases():
    def kernel(x):
        if x.shape[1] % 4:
            raise NotImplementedError("it needs a multiple of 4")
        return np.maximum(x, 0)

    report = ulpscope.hunt("relu", kernel, **QUICK)
    assert report and "because it needs a multiple of 4" in report.explanation


def test_bad_requests_are_refused():
    with pytest.raises(ValueError, match="needs a kernel"):
        ulpscope.hunt("softmax")
    with pytest.raises(ValueError, match="need PyTorch"):
        ulpscope.hunt("softmax", np.exp, gradients=True)
    with pytest.raises(ValueError, match="no input 'gamma'"):
        ulpscope.hunt("softmax", np.exp, optional=["gamma"])
    assert not ulpscope.hunt("softmax", recipe="naive", **QUICK)
