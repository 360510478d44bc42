"""Skips a test whose program is missing, or fails it in CI."""

import os

import pytest

from testbed import servers
from testbed.standins import standin


def require(name):
    if not servers.program(name):
        give_up = pytest.fail if os.environ.get("SPANWATCH_REQUIRE_SERVERS") else pytest.skip
        give_up(f"{name} is missing; `make servers` gets the servers, and .ci/run the rest")
    return servers.program(name)


def require_standins():
    if standin("grillage") is None:
        pytest.skip("the stand-ins are absent")
