"""`check`, `hunt` and `assert_sound`."""

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from ._engine import Conversation, Head, engine
from ._report import Report
from ._tensors import Array, Convert, is_tensor, is_torch, name_of, to_numpy, to_torch

Kernel = Callable[..., Any]


def as_text(value: Any) -> str:
    """As it would be typed on the command line."""
    if isinstance(value, (bool, np.bool_)):
        return str(value).lower()
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(as_text, value))}]"
    if isinstance(value, (type, np.dtype)) or is_torch(value, "dtype"):
        return name_of(value)
    if isinstance(value, np.generic):
        return as_text(value.item())
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)


def encoded(keywords: Mapping[str, Any], arrays: list[Array]) -> Head:
    """A tensor becomes its place in `arrays`, and anything else a word or a list of words."""

    def encode(value: Any) -> int | str | list[str]:
        if is_tensor(value):
            arrays.append(to_numpy(value))
            return len(arrays) - 1
        if isinstance(value, (list, tuple)) and any(map(is_tensor, value)):
            raise ValueError(
                'give one tensor, or for several outputs a dict such as {"y": y, "dx": dx}'
            )
        if isinstance(value, Mapping):
            return [f"{name}={as_text(item)}" for name, item in value.items()]
        return as_text(value)

    given = {
        name: "all" if value is None else value
        for name, value in keywords.items()
        if value is not None or name in ("axis", "dim")
    }
    return {name: encode(value) for name, value in given.items()}


def check(op: str, /, *, got: Any, **keywords: Any) -> Report:
    """Judges `got`, which is the op's output or a dict such as {"y": y, "dx": dx}.

    The keywords are the op's inputs and parameters, and the options of `ulpscope-cli check`.
    """
    outputs = got if isinstance(got, Mapping) else {"y": got}
    if missing := [name for name, value in outputs.items() if value is None]:
        raise ValueError(f"there is nothing to judge for {missing[0]}, which is None")
    # A NumPy sum is a scalar that has a dtype.
    outputs = {
        name: np.asarray(value) if isinstance(value, np.generic) else value
        for name, value in outputs.items()
    }
    arrays: list[Array] = []
    request = {
        "do": "check",
        "op": op,
        "keywords": encoded(keywords, arrays),
        "got": encoded(outputs, arrays),
    }
    convert: Convert = to_torch if any(map(is_torch, keywords.values())) else np.asarray
    server = engine()
    with server.converse(f"checking {op}", request, arrays) as conversation:
        return Report(server, conversation.receive()[0], convert)


def named_parameters(kernel: Kernel) -> set[str]:
    try:
        return set(inspect.signature(kernel).parameters)
    except ValueError:  # a built-in function may have no signature
        return set()


def outputs_of(
    kernel: Kernel, inputs: dict[str, Any], dy: Any, optional: Sequence[str]
) -> dict[str, Any]:
    floats = (
        {}
        if dy is None
        else {n: t.requires_grad_() for n, t in inputs.items() if t.is_floating_point()}
    )
    by_name = (
        {name: inputs[name] for name in named_parameters(kernel).intersection(optional)}
        if optional
        else {}
    )
    required = [tensor for name, tensor in inputs.items() if name not in optional]
    result = kernel(
        *required,
        *(inputs[name] for name in optional if name not in by_name),
        **by_name,
    )
    got = (
        dict(result)
        if isinstance(result, Mapping)
        else {"y": result[0] if isinstance(result, tuple) else result}
    )
    if floats:
        import torch

        y = got["y"]
        gradients = torch.autograd.grad(
            y, list(floats.values()), dy.reshape(y.shape), materialize_grads=True
        )
        got |= {f"d{name}": gradient for name, gradient in zip(floats, gradients)}
    return {
        name: value
        for name, value in got.items()
        if is_tensor(value) or isinstance(value, np.generic)
    }


def grad_mode(is_needed: bool) -> Any:
    return sys.modules["torch"].enable_grad() if is_needed else contextlib.nullcontext()


def run_case(
    conversation: Conversation,
    kernel: Kernel,
    inputs: dict[str, Any],
    optional: Sequence[str],
) -> None:
    dy = inputs.pop("dy", None)
    try:
        # A hunt overflows on purpose.
        with np.errstate(all="ignore"), grad_mode(dy is not None):
            got = outputs_of(kernel, inputs, dy, optional)
        arrays = [to_numpy(tensor) for tensor in (*inputs.values(), *got.values())]
    except NotImplementedError as error:
        conversation.send({"refused": str(error) or "the kernel does not take it"})
    except Exception as error:  # noqa: BLE001  (whatever the kernel raises is a finding)
        conversation.send(
            {"raised": f"{type(error).__name__}: {str(error).strip().rstrip('.')}"}
        )
    else:
        places = iter(range(len(arrays)))
        conversation.send(
            {"inputs": dict(zip(inputs, places)), "got": dict(zip(got, places))}, arrays
        )


def hunt(
    op: str,
    kernel: Kernel | None = None,
    /,
    *,
    dtype: Any = np.float32,
    device: Any = "cpu",
    optional: Sequence[str] = (),
    gradients: bool = False,
    contiguous: bool = False,
    **keywords: Any,
) -> Report:
    """Searches for the smallest input on which `kernel` gets the op wrong.

    The kernel gets PyTorch tensors for a PyTorch dtype, and NumPy arrays otherwise. The other keywords are the op's
    parameters, and the options of `ulpscope-cli hunt`.
    """
    uses_torch = is_torch(dtype, "dtype")
    if kernel is None and not keywords.keys() & {
        "recipe",
        "formula",
        "shader",
        "command",
    }:
        raise ValueError(
            "hunt needs a kernel, or one of recipe, formula, shader and command"
        )
    if kernel is not None and not uses_torch and (gradients or device != "cpu"):
        raise ValueError(
            "gradients and devices need PyTorch; give one of its dtypes, as in dtype=torch.float32"
        )
    optional = [optional] if isinstance(optional, str) else list(optional)
    convert: Convert = (
        functools.partial(to_torch, device=device) if uses_torch else np.asarray
    )
    arrays: list[Array] = []
    words = encoded(keywords | {"dtype": dtype, "gradients": gradients}, arrays) | {
        "optional": optional
    }
    request = {
        "do": "hunt",
        "op": op,
        "keywords": words,
        "got": {},
        "callable": kernel is not None,
        "views": not contiguous,
    }
    server = engine()
    with server.converse(f"hunting {op}", request, arrays) as conversation:
        while True:
            head, arrays = conversation.receive()
            if kernel is None or "inputs" not in head:
                return Report(server, head, convert)
            run_case(
                conversation,
                kernel,
                dict(zip(head["inputs"], map(convert, arrays))),
                optional,
            )


def assert_sound(op: str, kernel: Kernel | None = None, /, **keywords: Any) -> Report:
    """Runs `check` if it is given `got`, and else `hunt`. Raises AssertionError if that fails."""
    __tracebackhide__ = True
    report = (
        check(op, **keywords) if "got" in keywords else hunt(op, kernel, **keywords)
    )
    report.assert_sound()
    return report
