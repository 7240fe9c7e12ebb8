"""Scores the first cause that Ulpscope gives, on the corpus and on corruptions."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from random import Random

import torch
from common import print_head, print_row
from corpus import Case

UNRELATED = "unrelated"

SCALED = "times the true value|result is multiplied"
LANE = r"3 modulo 16|(column|element) 3 of|0\.9[45]\d* times"
MISSING = "a term missing from the gradient"
# What a right answer says, for each bug of bugs.py: a fault's name, or a description.
CAUSES = {
    "dropped tail": "dropped tail",
    "last term dropped": "dropped tail",
    "first term counted twice": "a term counted twice",
    "a lane left out of sums": "a lane left out",
    "f16 accumulator": "low-precision accumulator",
    "bf16 accumulator": "low-precision accumulator",
    "zero padding in the exponentials": "zero padding counted in",
    "padding in the count": "padding in the count",
    "wrong axis": "wrong axis",
    "mask inverted": "mask inverted",
    "mask off by one": "mask off by one",
    "masked entries set to 0": "masked entries set to 0",
    "masked dy counted": "masked dy counted",
    "maximum starts at 0": "starts at 0|underflowed",
    "online sum not rescaled": "the sum is not rescaled",
    "online output not rescaled": "the accumulator is not rescaled",
    # In a softmax, a factor on the input is one on the argument of exp.
    "log2(e) taken as 1.44": "argument of exp|^[^:]*: (x|q|the scale) is multiplied",
    "0.001 added to the normaliser": "eps in a sum",
    "scale 1/d": "another scale",
    "scale 2% high": "another scale|^[^:]*: (x|q) is multiplied",
    "scale missing from dk": "dk is .* times the true value|times a factor of [0-9]",
    "lse saved in base 2": "base 2|lse is 1.44",
    "labels off by one": "labels off by one",
    "labels smoothed": "label smoothing",
    "eps a tenth": "another eps",
    "eps 0.001": "another eps",
    "eps after the root": "eps misplaced",
    "n - 1": "unbiased variance",
    "mean not subtracted": "mean not subtracted|it is rms_norm",
    "RMS norm centres": "it is layer_norm",
    "weight applied twice": r"weight \* weight",
    "bias before the weight": r"\(h \+ bias\) \* weight",
    "weight missing from dx": "weight missing from dx",
    "mean missing from dx": "the mean for a constant",
    "dweight from the raw input": "dweight from the raw input",
    "tanh GELU for erf GELU": "tanh GELU for erf GELU",
    "erf GELU for tanh GELU": "erf GELU for tanh GELU",
    "sigmoid GELU": "sigmoid GELU",
    "GELU's cubic mistyped": "cube's coefficient",
    "input clamped to 5": "input clamped",
    "leaky ReLU": "leaky ReLU",
    "alpha applied to c too": "alpha applied to c",
    "each tie gets the whole gradient": "ties not shared",
    "repeated indices overwrite": "overwrite",
    "negative indices clamped": "negative indices clamped",
    "broadcast gradient averaged": SCALED,
    "a term missing from the gradient": MISSING,
    "heads grouped by remainder": "heads grouped wrongly",
    "softcap ignored": "softcap ignored",
    "ignored label taken for class 0": "ignored label counted",
    "positions off by one": "wrong angles",
    "the other layout": "the other layout",
    "angles in bf16": "low-precision angles|step angle is rounded",
    "dx turned forwards": "gradient turned forwards",
    "exclusive totals": "exclusive totals",
    "running totals in bf16": "low-precision accumulator",
    "padded with the edge": "wrong padding",
    "filter flipped": "flipped filter|weight is read backwards",
    "strides ignored": "strides ignored|axes . and . swapped",
    "input passed through bf16": "narrower dtype",
    **{
        f"{step} {name}": cause
        for step in ("y", "gradient")
        for name, cause in {
            "all zeros": "all zeros",
            "1% high": SCALED,
            "0.1% high": SCALED,
            "with a row repeated": "true values of the place before",
            "with a lane 5% low": LANE,
            "with its tail unwritten": "never written|are all 0|all zeros",
        }.items()
    },
}
# What a stale buffer held is not in the inputs, so this has no cause to be found.
WITHOUT_CAUSE = ("y added to a stale one", "gradient added to a stale one")


def corrupted(rng: Random, case: Case) -> Iterator[Case]:
    """A sound output, spoilt in a way that no kernel's arithmetic gives."""
    name = rng.choice(list(case.outputs))
    values = case.outputs[name].double()
    torch.manual_seed(rng.randrange(2**31))
    noise, size = torch.randn_like(values), 10 ** rng.uniform(-2, 0)
    typical = values.nan_to_num(0, 0, 0).square().mean().sqrt()
    some = torch.rand_like(values) < 10 ** rng.uniform(-2, -0.3)
    ways = {
        "relative noise": values * (1 + size * noise),
        "absolute noise": values + size * typical * noise,
        "random values": typical * noise,
        "some elements random": values.where(~some, typical * noise),
        "some elements 0": values.where(~some, 0),
        "some elements NaN": values.where(~some, torch.nan),
        "all NaN": values * torch.nan,
        "a random constant": torch.full_like(values, rng.gauss(0, 1)),
        "shuffled": values.flatten()[torch.randperm(values.numel())].view(values.shape),
    }
    for way in rng.sample(list(ways), 2):
        outputs = case.outputs | {name: ways[way].to(case.outputs[name].dtype)}
        yield replace(case, kind=UNRELATED, kernel=way, outputs=outputs)


def is_right(bug: str, cause: str) -> bool:
    return re.search(CAUSES[bug], cause) is not None


def share(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.1%})" if total else "-"


def print_causes(
    planted: list[tuple[str, str, bool, str]], sound: list[str], unrelated: list[str]
) -> bool:
    """Each of `planted` is a bug, its first cause, whether that is a name, and its case.

    The other two hold the fault that was named, or nothing. Returns whether the
    targets are met.
    """
    missed = [entry for entry in planted if not is_right(entry[0], entry[1])]
    print("\nMissed causes\n", *(case for *_, case in missed), sep="\n- ")
    print("\nNamed without a fault\n", *filter(None, sound + unrelated), sep="\n- ")
    print_head("Missed causes by kind", "bug", "missed", "planted")
    for bug, count in Counter(bug for bug, *_ in missed).most_common():
        print_row(bug, count, sum(entry[0] == bug for entry in planted))
    named = [sum(map(bool, group)) for group in (sound, unrelated)]
    print_head("Causes", "cases", "count")
    print_row(
        "planted bugs, first cause right",
        share(len(planted) - len(missed), len(planted)),
    )
    print_row(
        "planted bugs, another fault named",
        share(sum(entry[2] for entry in missed), len(planted)),
    )
    print_row("sound kernels, a fault named", share(named[0], len(sound)))
    print_row("unrelated corruptions, a fault named", share(named[1], len(unrelated)))
    return (
        len(missed) <= 0.05 * len(planted)
        and named[0] == 0
        and named[1] <= 0.01 * len(unrelated)
    )
