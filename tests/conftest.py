import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import trustme
from threadpoolctl import threadpool_limits

from spanwatch.config import load_config
from spanwatch.store.store import Store
from tests import servers
from tests.watched import watch


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def data_dir():
    """The public recordings, which are not part of the project."""
    if not os.environ.get("SPANWATCH_DATA"):
        pytest.skip("SPANWATCH_DATA is not set")
    return Path(os.environ["SPANWATCH_DATA"])


@pytest.fixture
def store(tmp_path):
    with Store(tmp_path) as store:
        yield store


def require(name):
    if not servers.program(name):
        give_up = pytest.fail if os.environ.get("SPANWATCH_REQUIRE_SERVERS") else pytest.skip
        give_up(f"{name} is missing; `make servers` gets the servers, and .ci/run the rest")
    return servers.program(name)


@pytest.fixture(scope="session")
def watched_folder(tmp_path_factory):
    return watch(tmp_path_factory.mktemp("watched")).parent


@pytest.fixture
def watched(watched_folder, tmp_path):
    """The config of a copy of the bridge in `tests.watched`."""
    return load_config(shutil.copytree(watched_folder, tmp_path / "watched") / "config.toml")


@pytest.fixture
def mosquitto(tmp_path):
    require("mosquitto")
    with servers.Mosquitto(tmp_path) as server:
        yield server


@pytest.fixture
def influxdb(tmp_path):
    require("influxd")
    with servers.InfluxDB(tmp_path) as server:
        yield server


@pytest.fixture
def webhook():
    with servers.webhook() as server:
        yield server


@pytest.fixture
def certificates(tmp_path):
    """Paths of PEM files: a private authority's, and a server's and a client's, each with its key."""
    authority = trustme.CA()
    files = {
        "authority": authority.cert_pem,
        "server": authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem,
        "client": authority.issue_cert("daemon.example").private_key_and_cert_chain_pem,
    }
    for name, pem in files.items():
        pem.write_to_path(tmp_path / f"{name}.pem")
    return SimpleNamespace(**{name: tmp_path / f"{name}.pem" for name in files})
