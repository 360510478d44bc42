"""The files of every format version that was released still open."""

import sqlite3
from contextlib import closing

import pytest

from spanwatch.detection.baseline import Baseline
from spanwatch.monitor.monitor import assess
from spanwatch.samples import NS
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage
from spanwatch.store import database
from spanwatch.store.store import Store
from tests.store.fixtures import FOLDER, STRUCTURE, verdict


@pytest.mark.parametrize("version", range(1, database.FORMAT + 1))
def test_a_store_opens_and_goes_on(tmp_path, version):
    with closing(sqlite3.connect(tmp_path / database.FILE_NAME)) as db:
        db.executescript((FOLDER / f"store-{version}.sql").read_text())
    with Store(tmp_path) as store:
        assert list(store.results("fixture", 0, 2 * NS)) == [verdict(1), verdict(2)]
        assert store.latest("fixture").assessment == verdict(2)
        assert len(list(store.stream("fixture", 0, 9 * NS).readings())) == 4
        assert [alert.close_reason for alert in store.alerts("fixture")] == ["inspected"]
        assert verdict(2) in store.outbox.peek("all", 9).values()
        assert store.journal.notes() == {"topic": b"note"}
        assert store.periods("fixture")[0].alert_id == 1
        store.record(STRUCTURE, [verdict(3)], 4, None)
        store.save_checkpoint("fixture", "signature", 4, b"state")
        assert store.checkpoint("fixture", "signature") == (4, b"state")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("baseline-*.npz")), ids=lambda path: path.stem)
def test_a_baseline_and_its_model_open_and_size_damage(path):
    from spanwatch.models.model import Model

    baseline = Baseline.load(path, STRUCTURE)
    model = Model.load(path.with_name(path.name.replace("baseline", "model")), STRUCTURE, baseline)
    stream = Bridge(STRUCTURE, "dense", events=[Damage(0, 10, 12, 0.2)]).stream(400, seed=1)
    [assessment] = assess(STRUCTURE, baseline, model, stream)
    assert assessment.state == "damaged"
    assert assessment.zones["middle"].loss == pytest.approx(0.2, abs=0.05)
