"""Attention in one piece and in tiles, and the online softmax behind the tiles."""

import numpy as np
from arithmetic import Array, Run
from formulas import Outputs, masked, normaliser, softmax_gradient

TILE = 32


class Scores:
    """The scores of one problem, and the way back from their gradient."""

    def __init__(self, run: Run, q: Array, k: Array, v: Array, **others: Array) -> None:
        self.run, self.q = run, q
        self.size = q.shape[-3] // k.shape[-3]
        shared = run.step("shared heads", np.arange(q.shape[-3]) // self.size)
        self.k, self.v = k[:, shared], v[:, shared]
        self.scale = run.step("scale", run.problem.attention_scale)
        if run.style.prescales:
            scores = run.dot(run.kept(q * self.scale), self.k.mT)
        else:
            scores = run.dot(q, self.k.mT) * self.scale
        cap = run.step("softcap", run.problem.parameters.get("softcap", 0))
        self.slope = 1 - np.tanh(scores / cap) ** 2 if cap else 1
        scores = (cap * np.tanh(scores / cap) if cap else scores) + others.get(
            "bias", 0
        )
        pairs = run.problem.attended()
        self.values = masked(
            run, scores, None if pairs is None else run.step("pairs", pairs.numpy())
        )

    def by_group(self, gradient: Array) -> Array:
        return np.asarray(
            self.run.kept(gradient)
            .reshape(1, -1, self.size, *gradient.shape[2:])
            .sum(2)
        )

    def gradients(self, p: Array, ds: Array) -> Outputs:
        run = self.run
        p, dr = run.kept(p), run.kept(ds * self.slope)
        yield run.dot(dr, self.k) * self.scale
        yield self.by_group(
            run.dot(dr.mT, self.q) * run.step("scale in dk", self.scale)
        )
        yield self.by_group(run.dot(p.mT, run.dy))
        yield ds


def attention(run: Run, **inputs: Array) -> Outputs:
    scores = Scores(run, **inputs)
    peak, total = normaliser(run, scores.values)
    run.statistics["lse"] = (peak + np.log(total))[..., 0]
    p = run.exp(scores.values - peak) / total
    yield run.dot(run.kept(p), scores.v)
    yield from scores.gradients(
        p, softmax_gradient(run, p, run.dot(run.dy, scores.v.mT))
    )


def online(run: Run, x: Array, v: Array | None = None) -> tuple[Array, Array, Array]:
    """In one pass: the maximum, the sum of exponentials, and their product with v."""
    peak = np.array(np.finfo(x.dtype).min)
    total = weighted = np.zeros((), x.dtype)
    for tile in np.split(np.arange(n := x.shape[run.axis]), range(TILE, n, TILE)):
        part = x.take(tile, run.axis)
        before, peak = peak, np.maximum(peak, run.max(part))
        e, shrink = run.exp(part - peak), run.exp(before - peak)
        e = run.kept(e) if run.style.prescales else e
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


def flash_attention(run: Run, **inputs: Array) -> Outputs:
    """The backward pass starts from the stored y and from lse, which stays in f32."""
    scores = Scores(run, **inputs)
    peak, total, weighted = online(run, scores.values, scores.v)
    lse = run.step("lse", peak + np.log(total))
    run.statistics["lse"] = lse[..., 0]
    yield (y := weighted / total)
    p = run.exp(scores.values - lse)
    correction = run.step("correction", run.sum(run.dy * run.kept(y)))
    yield from scores.gradients(p, p * (run.dot(run.dy, scores.v.mT) - correction))
