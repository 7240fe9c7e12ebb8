"""Times Ulpscope beside its peers, on the same inputs and threads, and prints ratios."""

import argparse
import random
import tempfile
from collections.abc import Callable
from pathlib import Path

import fixture
import gpu
import hunts
import inspections
import kernels
import models
import number_formats
import onnxruntime
import package
import reproducers
import torch
import verdicts
from common import keep_freed_memory
from corpus import Selection


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("parts", nargs="*", help="by default all")
    parser.add_argument("--cells", type=int, default=0, help="a sample of this size")
    parser.add_argument("--only", nargs="*", default=[], help="such as: gelu f16")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--keep", type=Path, help="a folder for misjudged cases")
    parser.add_argument(
        "--fixture", type=Path, help="only write the tests' fixtures there"
    )
    options = parser.parse_args()
    selection = Selection(options.seed, options.only, options.cells)
    keep_freed_memory()
    peers = f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}"
    print(f"{peers}, {torch.get_num_threads()} threads; times in ms")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if options.fixture:
            return fixture.write_fixtures(folder, options.fixture)
        parts: dict[str, Callable[[], None]] = {
            "inspection": lambda: inspections.time_inspections(folder, options.seed),
            "sizes": lambda: inspections.time_real_sizes(folder),
            "window": inspections.time_window,
            "vulkan": inspections.time_vulkan,
            "gpu": lambda: gpu.time_gpu(folder, options.seed),
            "limits": lambda: kernels.time_limits(folder, options.seed),
            "products": lambda: kernels.time_products(folder, options.seed),
            "formats": lambda: number_formats.time_formats(folder),
            "grid": lambda: kernels.time_grid(folder, selection),
            "hunts": lambda: hunts.score_hunts(folder, selection),
            "python": lambda: package.measure_package(options.seed),
            "growth": lambda: inspections.time_growth(folder),
            # These come last, since a missed target ends the run.
            "models": lambda: models.check_models(folder),
            "reproducers": lambda: reproducers.check_reproducers(folder, selection),
            "verdicts": lambda: verdicts.score_judges(folder, selection, options.keep),
        }
        for part in options.parts or parts:
            parts.get(part, lambda: parser.error(f"choose from {', '.join(parts)}"))()


if __name__ == "__main__":
    main()
