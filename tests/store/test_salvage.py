"""A database that is damaged loses no open alert, and somebody is told."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from spanwatch.alerts.alert import Notice
from spanwatch.monitor.assessment import Cause
from spanwatch.samples import NS, Block, Scalar
from spanwatch.store.database import FILE_NAME
from spanwatch.store.outbox import Address
from spanwatch.store.salvage import is_marked_damaged, salvage, verified_bytes
from spanwatch.store.store import Store
from tests.store.fixtures import FOLDER, STRUCTURE, verdict

PAGE, BLOCKS = 1024, 3000


@pytest.fixture
def path(tmp_path):
    with Store(tmp_path) as store:
        store.journal.append(("fixture", Block("A1", t * NS, 100, np.full(100, t))) for t in range(BLOCKS))
        store.record(STRUCTURE, [verdict(1)], BLOCKS, NS)
        store.alerts.acknowledge(1, "on my way", "duty")
    return tmp_path / FILE_NAME


def zero(path, page):
    with path.open("r+b") as file:
        file.seek(page * PAGE)
        file.write(bytes(PAGE))


def assert_recovered(store):
    [kept], [told] = store.alerts.open("fixture"), store.alerts.open(None)
    assert [(step.action, step.by) for step in store.alerts.history(kept)] == [
        ("opened", None),
        ("acknowledged", "duty"),
    ]
    assert (told.id, told.finding.cause, told.finding.level) == (2, Cause.STORE_DAMAGED, "critical")


@pytest.mark.parametrize(
    "mishap", [Path.unlink, lambda path: path.write_bytes(b"")], ids=["deleted", "emptied"]
)
def test_a_lost_database_gets_back_its_open_alerts_and_its_queue_at_the_broker(path, mishap):
    with Store(path.parent) as store:
        client_id = store.client_id
    mishap(path)
    with Store(path.parent) as store:
        assert_recovered(store)
        assert store.client_id == client_id
        store.route([Address("pager", "pager", (Notice,))])
        assert [notice.alert.id for notice in store.outbox.peek("pager", 9).values()] == [1, 2]


@pytest.mark.parametrize("page", [0, 1, 3, 12, 20, 200, 700, 1200])
def test_a_zeroed_page_fails_the_check_and_the_rest_is_saved(path, page):
    zero(path, page)
    with pytest.raises(OSError, match="damaged"):
        verified_bytes(path.parent)
    assert is_marked_damaged(path.parent)
    salvage(path.parent)
    assert verified_bytes(path.parent)
    with Store(path.parent) as store:
        assert_recovered(store)
        blocks = [entry.reading for entry in store.journal.after(0, BLOCKS)]
    assert all(block.values[0] == block.start_ns // NS for block in blocks)
    assert len(blocks) > 0.9 * BLOCKS or page < 100  # those hold the schema, and the tables' roots
    assert len(list(path.parent.glob("damaged-*.db"))) == 1


def test_a_file_that_is_cut_short_gives_what_is_left_and_reuses_no_number(path):
    os.truncate(path, path.stat().st_size * 3 // 4)
    salvage(path.parent)
    with Store(path.parent) as store:
        assert_recovered(store)
        assert len(store.journal.after(0, BLOCKS)) > BLOCKS / 2
        store.journal.append([("fixture", Scalar("air", "temperature", 0, 1.0))])
        assert store.journal.last_id() > BLOCKS


def test_a_damaged_store_of_format_1_is_saved_and_migrated(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as db:
        db.executescript((FOLDER / "store-1.sql").read_text())
        [page] = db.execute("SELECT rootpage * 4 - 4 FROM sqlite_schema WHERE name = 'notes'").fetchone()
    zero(tmp_path / FILE_NAME, page)
    salvage(tmp_path)
    with Store(tmp_path) as store:
        assert list(store.results("fixture", 0, 2 * NS)) == [verdict(1), verdict(2)]
        assert "rows of notes are lost" in store.alerts.open(None)[0].finding.summary
