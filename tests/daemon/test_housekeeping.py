from threading import Event
from types import SimpleNamespace

import numpy as np
import pytest

from spanwatch.alerts.policy import DAEMON, Notice
from spanwatch.config import Config, Retention, Sensor, Structure
from spanwatch.daemon.housekeeping import Housekeeping
from spanwatch.monitor.assessment import Assessment
from spanwatch.outputs.metrics import Metrics
from spanwatch.report.page import status_page
from spanwatch.samples import NS, Block
from spanwatch.store.disk import Disk

STRUCTURE = Structure("bridge", 100, (Sensor("A", 0),))


@pytest.fixture
def keep_house(store, tmp_path):
    store.outbox.route({"pager": [Notice]})
    store.journal.append(("bridge", Block("A", t * NS, 100, np.zeros(100))) for t in range(20_000))
    store.record(
        STRUCTURE, [Assessment("bridge", t * NS, "healthy", "x" * 999) for t in range(3000)], 0, None
    )
    disk = Disk(tmp_path)

    def run(budget_gb):
        config = Config((STRUCTURE,), retention=Retention(disk_gb_per_structure=budget_gb))
        Housekeeping(config, store, Metrics(), disk, []).round(Event())
        return [notice.alert.finding.summary for notice in store.outbox.peek("pager", 9).values()]

    return run


def test_the_budget_takes_old_samples_quietly_and_results_with_an_alert(store, keep_house):
    assert not keep_house(0.010)
    assert 8e6 < store.space.used_bytes() <= 9e6
    assert len(list(store.results("bridge", 0, 3000 * NS))) == 3000
    [summary] = keep_house(0.003)
    assert "retention.disk_gb_per_structure" in summary
    assert store.space.used_bytes() <= 2.7e6
    assert store.journal.last_id() == 20_000
    assert "out of disk space" in status_page(Config((STRUCTURE,)), store, 0, connected=True)


def test_a_full_disk_drops_the_ballast_and_makes_room_inside_the_file(
    store, keep_house, tmp_path, monkeypatch
):
    assert (tmp_path / ".ballast").exists()
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
        [summary] = keep_house(4)
    assert "the disk is full" in summary
    assert not (tmp_path / ".ballast").exists()
    assert 0.8 < store.space.used_bytes() / store.space.file_bytes() < 0.91
    monkeypatch.setattr("time.time_ns", lambda: store.alerts(DAEMON.name)[0].seen_ns + 900 * NS)
    keep_house(4)
    assert (tmp_path / ".ballast").exists()
    assert store.alerts(DAEMON.name)[0].closed_ns
