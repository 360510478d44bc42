"""Training, and a fleet's inference, on the CPU and on a GPU: `python -m benchmarks.gpu`."""

import time
from collections.abc import Callable
from copy import deepcopy
from functools import partial

import numpy as np
import torch
from threadpoolctl import threadpool_limits

from spanwatch.commissioning.learning import learn_baseline
from spanwatch.models.device import chosen_gpu
from spanwatch.models.model import Model
from spanwatch.models.training.model import train
from spanwatch.simulator.bridge import Bridge
from testbed.commissioned import STRUCTURE

BRIDGES, ROUNDS = 1000, 5


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def infer(fleet: list[Model]) -> list:
    """One window of each bridge, with its interval, as the daemon asks for it."""
    spread = 1e-4 * np.eye(len(fleet[0].projection))
    return [model.estimate(model.centre, spread) for model in fleet]


def main() -> None:
    gpu = chosen_gpu("cuda")
    print(torch.cuda.get_device_name(), "with torch", torch.__version__)
    baseline = learn_baseline(STRUCTURE, [Bridge(STRUCTURE).stream(4 * STRUCTURE.window_s, seed=1)])
    train(STRUCTURE, baseline, quick=True, device="cuda")  # the first use of a GPU takes seconds
    for setting in ("cpu", "cuda"):
        began, model = time.perf_counter(), train(STRUCTURE, baseline, device=setting)
        print(f"{setting}: trained in {time.perf_counter() - began:.1f} s, to {model.held_out_error:.4f}")
    losses = []
    for device in (None, gpu):
        fleet = [deepcopy(model).on(device) for _ in range(BRIDGES)]
        losses.append(np.array(infer(fleet)))
        best_s = min(seconds(partial(infer, fleet)) for _ in range(ROUNDS))
        print(f"{device or 'cpu'}: one window of each of {BRIDGES} bridges in {1000 * best_s:.0f} ms")
    print(f"their answers differ by at most {np.abs(losses[0] - losses[1]).max():.1e}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
