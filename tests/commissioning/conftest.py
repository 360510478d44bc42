import pytest
from msgspec.structs import replace

from spanwatch.config import EXAMPLES, load_config
from spanwatch.monitor.commission import learn_baseline
from spanwatch.simulator.bridge import Bridge


@pytest.fixture(scope="session")
def three_span():
    return replace(load_config(EXAMPLES / "three-span.toml").structures[0], hop_s=100)


@pytest.fixture(scope="session")
def baseline(three_span):
    return learn_baseline(three_span, [Bridge(three_span).stream(6400)])
