"""Runs a PyTorch model, and sends each of its calls to the engine."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from itertools import repeat
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves
from torch.utils.weak import WeakIdKeyDictionary

from ._engine import Conversation
from ._judging import as_text
from ._shadows import Shadows, holds_floats, is_plain
from ._tensors import THEIR_NAMES, Array, name_of, to_numpy

COMPOSITE = torch._C.DispatchKey.CompositeImplicitAutograd
SEED = 0x5EED5  # not a usual one, or the gradient could be the very numbers that the user drew for the input


def tensors_in(value: Any) -> Iterator[torch.Tensor]:
    for leaf in tree_leaves(value):
        if isinstance(leaf, torch.Tensor):
            yield leaf
        elif dataclasses.is_dataclass(leaf) and not isinstance(leaf, type):
            yield from tensors_in(
                [getattr(leaf, field.name) for field in dataclasses.fields(leaf)]
            )


class Whereabouts:
    """Knows which module is running, forward or backward."""

    def __init__(self) -> None:
        self._paths = [""]
        self._seen: set[Any] = set()
        self.hooks = contextlib.ExitStack()
        self.backward_path: str | None = None

    @property
    def leaves(self) -> list[torch.Tensor]:
        """The weights and inputs that the backward steps end at."""
        return [step.variable for step in self._seen if hasattr(step, "variable")]

    @property
    def path(self) -> str:
        """A checkpoint runs modules again in the middle of the backward pass."""
        return self._paths[-1] if len(self._paths) > 1 else self.backward_path or ""

    def follow(self, path: str, module: torch.nn.Module) -> None:
        def enter(_module: Any, *inputs: Any) -> None:
            self.claim(inputs)
            self._paths.append(path)

        def leave(_module: Any, _inputs: Any, outputs: Any) -> None:
            self.claim(outputs)
            self._paths.pop()

        self.hooks.enter_context(
            module.register_forward_pre_hook(enter, prepend=True, with_kwargs=True)
        )
        self.hooks.enter_context(module.register_forward_hook(leave, always_call=True))

    def claim(self, values: Any) -> None:
        """The backward steps that lead to `values` and have no module yet belong to the one that runs now."""
        path = self._paths[-1]

        def announce(_gradients: Any) -> None:
            self.backward_path = path

        steps = [tensor.grad_fn for tensor in tensors_in(values)]
        while steps:
            step = steps.pop()
            if step is not None and step not in self._seen:
                self._seen.add(step)
                self.hooks.enter_context(step.register_prehook(announce))
                steps += [earlier for earlier, _ in step.next_functions]


def is_composite(operator: Any) -> bool:
    """Whether PyTorch computes it through other operators."""
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    return has_kernel(operator.name(), COMPOSITE) and not has_kernel(
        operator.name(), torch._C.DispatchKey.CPU
    )


def is_random(operator: Any, arguments: dict[str, Any]) -> bool:
    return (
        torch.Tag.nondeterministic_seeded in operator.tags
        and arguments.get("dropout_p") != 0
    )


def is_sendable(value: Any) -> bool:
    return is_plain(value) and name_of(value.dtype) in THEIR_NAMES


class Call:
    """The message about one call, which is begun before the call runs since it may write to its inputs."""

    def __init__(
        self, arguments: dict[str, Any], written: list[str], makers: Any
    ) -> None:
        self.arrays: list[Array] = []
        self.words: dict[str, str] = {}
        self.operands: dict[str, tuple[int | None, int | None]] = {}
        for name, value in arguments.items():
            tensors = list(tensors_in(value))
            if not tensors:
                self.words[name] = as_text(value)
            for index, tensor in enumerate(tensors):
                maker = (
                    makers.get(tensor.untyped_storage()) if is_plain(tensor) else None
                )
                place = self.place(tensor.clone() if name in written else tensor)
                self.operands[name if tensor is value else f"{name}[{index}]"] = (
                    place,
                    maker,
                )

    def place(self, tensor: Any) -> int | None:
        if not is_sendable(tensor):
            return None
        self.arrays.append(to_numpy(tensor))
        return len(self.arrays) - 1


class Recorder(TorchDispatchMode):
    def __init__(self, conversation: Conversation, whereabouts: Whereabouts) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._conversation = conversation
        self._whereabouts = whereabouts
        self._shadows = Shadows()
        self._makers = WeakIdKeyDictionary()
        self._count = 0

    def __torch_dispatch__(
        self, func: Any, types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func.namespace == "prim" or any(
            t.is_nested for t in tensors_in((args, kwargs))
        ):
            return func(*args, **kwargs)
        # Without autograd, as in inference mode, calls such as `linear` arrive whole.
        if is_composite(func):
            with self:
                return func._op_dk(COMPOSITE, *args, **kwargs)
        if (
            func.is_view
            or torch.Tag.inplace_view in func.tags
            or "empty" in func.__name__
        ):
            return func(*args, **kwargs)
        return self._record(func, args, kwargs)

    def _record(self, operator: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        declared = operator._schema.arguments
        given = {one.name: value for one, value in zip(declared, args)} | kwargs
        arguments = {
            one.name: given.get(one.name, one.default_value)
            for one in declared
            if not one.is_out
        }
        written = [one.name for one in declared if one.is_write and one.name in given]
        call = Call(arguments, written, self._makers)
        # Others' operators may have effects that must not happen twice.
        is_repeated = operator.namespace == "aten" and not is_random(
            operator, arguments
        )
        shadows = (
            self._shadows.predict(operator, given, written) if is_repeated else None
        )
        result = operator(*args, **kwargs)

        read = [value for name, value in given.items() if name not in written]
        taken = {
            id(tensor.untyped_storage())
            for tensor in tree_leaves(read)
            if is_plain(tensor)
        }
        outputs = tree_leaves(
            [given[name] for name in written] if result is None else result
        )
        results: list[tuple[int | None, int | None]] = []
        for output, shadow in zip(
            outputs,
            shadows if shadows and len(shadows) == len(outputs) else repeat(None),
        ):
            if not holds_floats(output) or (
                not written and id(output.untyped_storage()) in taken
            ):
                results.append((None, None))
                continue
            wide = self._shadows.settle(output, shadow)
            self._makers[output.untyped_storage()] = self._count
            results.append((call.place(output), call.place(wide)))
        if any(pair != (None, None) for pair in results):
            self._send(operator.overloadpacket.__name__, call, results)
        return result

    def _send(
        self, name: str, call: Call, results: list[tuple[int | None, int | None]]
    ) -> None:
        self._count += 1
        self._conversation.progress.detail = f"{self._count:,} ops"
        where = {
            "module": self._whereabouts.path,
            "backward": self._whereabouts.backward_path is not None,
        }
        what = {
            "operator": name,
            "words": call.words,
            "operands": call.operands,
            "results": results,
        }
        self._conversation.send(where | what, call.arrays)


def seeds_for(output: Any) -> list[tuple[torch.Tensor, torch.Tensor]]:
    """Where the backward pass starts, with the gradient there."""
    loss = (
        output.get("loss")
        if isinstance(output, Mapping)
        else getattr(output, "loss", None)
    )
    ends = [
        end for end in tensors_in(output if loss is None else loss) if end.requires_grad
    ]
    if not ends:
        raise ValueError(
            "backward needs an output that requires grad, and the model gave none"
        )
    # Ones would not do, as a norm or a softmax turns them into a gradient of zeros.
    draws = torch.Generator().manual_seed(SEED)
    return [
        (
            end,
            (
                torch.randn(end.shape, generator=draws) if end.dim() else torch.ones(())
            ).to(end),
        )
        for end in ends
    ]


def record(
    conversation: Conversation,
    model: Any,
    inputs: Any,
    named_inputs: dict[str, Any],
    backward: bool,
) -> None:
    whereabouts = Whereabouts()
    recorder = Recorder(conversation, whereabouts)
    with (
        whereabouts.hooks,
        torch.enable_grad() if backward else contextlib.nullcontext(),
    ):
        for path, module in (
            model.named_modules() if isinstance(model, torch.nn.Module) else ()
        ):
            if not isinstance(module, torch.jit.ScriptModule):  # which takes no hooks
                whereabouts.follow(path, module)
        with recorder:
            output = model(*inputs, **named_inputs)
        if not backward:
            return
        whereabouts.claim(output)
        whereabouts.backward_path = ""
        ends, seeds = zip(*seeds_for(output))
        with recorder:
            torch.autograd.grad(ends, whereabouts.leaves, seeds, allow_unused=True)
