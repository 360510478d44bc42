"""A database that is damaged loses no open alert, and somebody is told."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from msgspec.structs import replace

from spanwatch.alerts.alert import Notice
from spanwatch.finding import Cause
from spanwatch.samples import NS, Block, Scalar
from spanwatch.store.database import FILE_NAME, daemon_lock, is_corruption
from spanwatch.store.outbox import Address
from spanwatch.store.salvage import is_marked_damaged, salvage, verified_bytes
from spanwatch.store.store import Store
from tests.store.fixtures import FOLDER, STRUCTURE, verdict

PAGE, BLOCKS = 512, 3000
NOISE = np.random.default_rng(0).normal(size=(BLOCKS, 99))  # which no compression shrinks much


@pytest.fixture
def path(tmp_path):
    with Store(tmp_path) as store:
        store.journal.append(
            ("fixture", Block("A1", t * NS, 100, np.append(t, NOISE[t]))) for t in range(BLOCKS)
        )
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
        [page] = db.execute(
            "SELECT (rootpage - 1) * 4096 / 512 FROM sqlite_schema WHERE name = 'notes'"
        ).fetchone()
    zero(tmp_path / FILE_NAME, page)
    salvage(tmp_path)
    with Store(tmp_path) as store:
        assert list(store.results("fixture", 0, 2 * NS)) == [verdict(1), verdict(2)]
        assert "rows of notes are lost" in store.alerts.open(None)[0].finding.summary


def told(path):
    with Store(path.parent) as store:
        return store.alerts.open(None)[-1].finding.summary


def page_of(path, table, kind):
    with closing(sqlite3.connect(path)) as db:
        query = "SELECT pageno - 1 FROM dbstat WHERE name = ? AND pagetype = ? ORDER BY path DESC"
        return db.execute(query, (table, kind)).fetchone()[0]


def read_everything(path):
    with Store(path.parent) as store:
        histories = list(map(store.alerts.history, store.alerts.all_open()))
        items = [(item, store.outbox.served(id)) for id, item in store.outbox.peek("pager", 9).items()]
        results = list(store.results("fixture", 0, 9 * NS))
        return store.latest("fixture"), histories, items, results, store.journal.after(0, 9)


@pytest.mark.parametrize("table", ["latest", "results", "outbox", "alerts", "history", "journal"])
def test_damage_inside_a_value_is_found_and_that_row_is_dropped(tmp_path, table):
    path, finding = (
        tmp_path / FILE_NAME,
        replace(verdict(1).findings[0], summary=NOISE[:9].tobytes().hex()[:1500]),
    )
    with Store(tmp_path) as store:
        store.route([Address("pager", "pager", (Notice,))])
        store.journal.append([("fixture", Block("A1", 0, 100, np.ones(500)))])
        store.record(STRUCTURE, [replace(verdict(1), findings=(finding,))], 1, NS)
    zero(path, page_of(path, table, "overflow"))
    with pytest.raises(sqlite3.DatabaseError, check=is_corruption):
        read_everything(path)
    with pytest.raises(OSError, match=f"a row of {table}"):
        verified_bytes(tmp_path)
    salvage(tmp_path)
    latest, histories, items, *_ = read_everything(path)
    assert (latest.stream_ns, len(histories[0]), [notice.alert.id for notice, _ in items]) == (NS, 1, [1, 2])
    assert f"1 damaged row(s) of {table}" in told(path)


def test_damage_inside_a_value_of_format_1_is_mended_too(tmp_path):
    with closing(sqlite3.connect(tmp_path / FILE_NAME)) as db, db:
        db.executescript((FOLDER / "store-1.sql").read_text())
        db.execute("UPDATE latest SET assessment = CAST(assessment || zeroblob(9) AS BLOB)")
    with pytest.raises(OSError, match="damaged"):
        verified_bytes(tmp_path)
    salvage(tmp_path)
    assert read_everything(tmp_path / FILE_NAME)[0].assessment == verdict(2)


def test_the_analysis_goes_on_from_the_newest_result_if_its_place_is_lost(path):
    with Store(path.parent) as store:
        store.record(STRUCTURE, [verdict(2000), verdict(1000)], BLOCKS, 2000 * NS)
    zero(path, page_of(path, "latest", "leaf"))
    salvage(path.parent)
    latest = read_everything(path)[0]
    assert (latest.journal_id, latest.stream_ns, latest.assessment) == (BLOCKS, 2000 * NS, verdict(2000))


def test_short_of_room_the_newest_samples_are_saved_and_the_rest_is_named(path, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=1_600_000))
    (path.parent / ".ballast").touch()
    signs = []
    salvage(path.parent, lambda: signs.append("alive"))
    with Store(path.parent) as store:
        assert_recovered(store)
        ids = [entry.id for entry in store.journal.after(0, BLOCKS)]
    assert ids == list(range(ids[0], BLOCKS + 1))
    assert path.stat().st_size < 900_000
    assert "no room for the older rows of journal" in told(path)
    assert len(signs) > 2
    left = {file.name for file in path.parent.iterdir() if not file.name.startswith("damaged-")}
    assert left == {FILE_NAME, "alerts.spare", "daemon.lock"}


@pytest.mark.parametrize(("page", "little"), [(0, True), (700, False)])
def test_where_little_is_saved_the_notice_says_how_to_get_more(path, page, little):
    zero(path, page)
    salvage(path.parent)
    [kept] = path.parent.glob("damaged-*.db")
    assert (f"sqlite3 {kept} .recover" in told(path)) == little


def test_no_second_database_is_made_under_a_running_daemon(path):
    path.unlink()
    with daemon_lock(path.parent), pytest.raises(OSError, match="putting it back"):
        Store(path.parent)
    with pytest.raises(sqlite3.OperationalError):
        Store(path.parent, create=False)
    assert not path.exists()
