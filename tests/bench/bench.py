"""Times Ulpscope beside its peers, on the same inputs and threads, and prints ratios."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path

import inspections
import kernels
import onnxruntime
import torch
import verdicts


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help="by default all")
    parser.add_argument("--cells", type=int, default=0, help="a sample of the grid")
    parser.add_argument("--only", nargs="*", default=[], help="such as: gelu f16")
    parser.add_argument("--fixture", type=Path, help="where verdicts writes outputs")
    options = parser.parse_args()
    peers = f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}"
    print(f"{peers}, {torch.get_num_threads()} threads; times in ms")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        parts: dict[str, Callable[[], None]] = {
            "verdicts": lambda: verdicts.check_verdicts(folder, options.fixture),
            "inspection": lambda: inspections.time_inspections(folder),
            "window": inspections.time_window,
            "vulkan": inspections.time_vulkan,
            "limits": lambda: kernels.time_limits(folder),
            "products": lambda: kernels.time_products(folder),
            "grid": lambda: kernels.time_grid(folder, options.cells, options.only),
            "growth": lambda: inspections.time_growth(folder),
        }
        for part in options.parts or parts:
            parts.get(part, lambda: parser.error(f"choose from {', '.join(parts)}"))()


if __name__ == "__main__":
    main()
