"""The commissioned bridge, and its packets, that the daemon's benchmarks share."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from msgspec.structs import replace

from spanwatch.config import Config, Structure
from spanwatch.models.baseline import Baseline
from spanwatch.monitor.commission import learn_baseline
from spanwatch.samples import NS, Reading, Stream
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.publisher import split
from spanwatch.simulator.weather import Weather
from spanwatch.store.commissioning import baseline_path, model_path

if TYPE_CHECKING:
    from spanwatch.models.model import Model

START_NS = 1_814_400_000 * NS


@cache
def learned(structure: Structure, network: bool) -> tuple[Baseline, "Model | None"]:
    bridge = Bridge(structure, "dense", weather=Weather(0))
    seconds = max(3 * structure.window_s, 1600)
    baseline = learn_baseline(structure, [bridge.stream(seconds, start_ns=START_NS, seed=1)])
    if not network:
        return baseline, None
    from spanwatch.models.model import train

    return baseline, train(structure, baseline, quick=True)


def commission(config: Config, network: bool) -> None:
    """The structures are all alike."""
    baseline, model = learned(replace(config.structures[0], name="bridge"), network)
    for structure in config.structures:
        baseline.save(baseline_path(config, structure))
        if model:
            model.save(model_path(config, structure))


def packets(stream: Stream) -> Iterator[Reading]:
    return (reading for _, reading in split(stream.readings(), 1.0))
