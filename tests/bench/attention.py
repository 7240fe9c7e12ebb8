"""Attention in one piece and in tiles, and the online softmax behind the tiles."""

import numpy as np
from arithmetic import Array, Run
from formulas import Outputs, masked, probabilities, softmax_gradient

TILE = 32


def scores_of(run: Run, q: Array, k: Array, mask: Array | None) -> tuple[Array, float]:
    scale = run.step("scale", run.problem.attention_scale)
    return masked(run, run.dot(q, k.mT) * scale, mask), scale


def gradients(
    run: Run, q: Array, k: Array, p: Array, ds: Array, scale: float
) -> Outputs:
    p, ds = run.kept(p), run.kept(ds)
    yield run.dot(ds, k) * scale
    yield run.dot(ds.mT, q) * run.step("scale in dk", scale)
    yield run.dot(p.mT, run.dy)


def attention(
    run: Run, q: Array, k: Array, v: Array, mask: Array | None = None
) -> Outputs:
    scores, scale = scores_of(run, q, k, mask)
    p = probabilities(run, scores)
    yield run.dot(run.kept(p), v)
    ds = softmax_gradient(run, p, run.dot(run.dy, v.mT))
    yield from gradients(run, q, k, p, ds, scale)


def online(run: Run, x: Array, v: Array | None = None) -> tuple[Array, Array, Array]:
    """In one pass: the maximum, the sum of exponentials, and their product with v."""
    peak = np.array(np.finfo(x.dtype).min)
    total = weighted = np.zeros((), x.dtype)
    for tile in np.split(np.arange(n := x.shape[run.axis]), range(TILE, n, TILE)):
        part = x.take(tile, run.axis)
        before, peak = peak, np.maximum(peak, run.max(part))
        e, shrink = run.exp(part - peak), run.exp(before - peak)
        total = total * run.step("rescale of the sum", shrink) + run.sum(e)
        if v is not None:
            weighted = weighted * run.step("rescale of the output", shrink)
            weighted = weighted + run.dot(run.kept(e), v[..., tile, :])
    return peak, total, weighted


def online_softmax(run: Run, x: Array, mask: Array | None = None) -> Outputs:
    x = masked(run, x, mask)
    peak, total, _ = online(run, x)
    yield (y := run.exp(x - peak) / total)
    yield softmax_gradient(run, run.kept(y), run.dy)


def flash_attention(
    run: Run, q: Array, k: Array, v: Array, mask: Array | None = None
) -> Outputs:
    """The backward pass starts from the stored y and from lse, which stays in f32."""
    scores, scale = scores_of(run, q, k, mask)
    peak, total, weighted = online(run, scores, v)
    yield (y := weighted / total)
    p = run.exp(scores - run.step("lse", peak + np.log(total)))
    correction = run.step("correction", run.sum(run.dy * run.kept(y)))
    ds = p * (run.dot(run.dy, v.mT) - correction)
    yield from gradients(run, q, k, p, ds, scale)
