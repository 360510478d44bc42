import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest
import trustme
from msgspec.structs import replace
from threadpoolctl import threadpool_limits

from spanwatch.commissioning.learning import learn_baseline
from spanwatch.config import EXAMPLES, load_config
from spanwatch.simulator.bridge import Bridge
from spanwatch.store.store import Store
from testbed import servers
from testbed.sharing import FOLDER_VARIABLE, shared
from tests.requirements import require
from tests.watched import watch

# Each takes half a minute or more. The first three need different models, so none waits for another's.
SLOWEST_FIRST = (
    "monitor/test_grillage.py",
    "monitor/test_verdicts.py",
    "test_field.py",
    "store/test_pipeline.py",
    "report/test_browser.py",
    "commissioning/test_living.py",
    "cli/test_commissioning.py",
    "test_bursts.py",
    "daemon/test_service.py",
    "test_end_to_end.py",
    "test_fleet.py",
    "detection/test_trend.py",
    "daemon/test_faults.py",
    "models/test_locator.py",
    "commissioning/test_learning.py",
)


def pytest_collection_modifyitems(items):
    """Start the slow files first, so that no worker is left alone with one at the end."""
    ranks = {Path(__file__).parent / name: rank for rank, name in enumerate(SLOWEST_FIRST)}
    items.sort(key=lambda item: ranks.get(item.path, len(ranks)))


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session", autouse=True)
def run_folder(tmp_path_factory, worker_id):
    """It is the same for all workers."""
    folder = tmp_path_factory.getbasetemp()
    os.environ[FOLDER_VARIABLE] = str(folder := folder if worker_id == "master" else folder.parent)
    return folder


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


@pytest.fixture(scope="session")
def watched_folder(run_folder):
    return shared(watch)(run_folder / "watched").parent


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


@pytest.fixture(scope="session")
def three_span():
    return replace(load_config(EXAMPLES / "three-span.toml").structures[0], hop_s=100)


@pytest.fixture(scope="session")
def baseline(three_span):
    return learn_baseline(three_span, [Bridge(three_span).stream(6400)])
