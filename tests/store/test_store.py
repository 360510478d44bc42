import fcntl
import os
import sqlite3
import time
from contextlib import closing

import numpy as np
import pytest

from spanwatch.alerts.alert import Alert, Notice
from spanwatch.config import Retention, Sensor, Structure
from spanwatch.errors import InputError
from spanwatch.finding import Cause, Finding
from spanwatch.modal.results import Mode
from spanwatch.monitor.assessment import Assessment, Loss
from spanwatch.samples import DAY_S, NS, Block, Scalar
from spanwatch.store.outbox import Address
from spanwatch.store.store import Store

NAME = "O'Brien\"; --"
STRUCTURE = Structure(NAME, 10, (Sensor("A", 0),))
DAMAGED = Assessment(
    NAME,
    5 * NS,
    "damaged",
    zones={"E7": Loss(np.float64(0.1), 0.08, 0.12)},
    modes={1: Mode(9.4, 0.01, 0.02, 0.001, (1.0,), (0.0,))},
    findings=(Finding(Cause.DAMAGE, "E7", "warning", "E7 has lost 10 %.", 0.1),),
)


def test_a_period_comes_back_in_time_order_and_cut_to_size(store):
    samples = np.arange(30, dtype=np.float32)
    blocks = [Block("A", second * NS, 10, samples[10 * second :][:10]) for second in (2, 0, 1)]
    temperatures = [Scalar("air", "temperature", 0, 1.0), Scalar("air", "temperature", 3 * NS // 2, 12.3)]
    store.journal.append([*((NAME, reading) for reading in blocks + temperatures), ("other", blocks[0])])
    first, second, temperature, third = store.stream(NAME, NS // 2, 23 * NS // 10).readings()
    assert temperature == temperatures[1]
    assert first.start_ns == NS // 2
    assert np.array_equal(np.concatenate([first.values, second.values, third.values]), samples[5:23])


def test_everything_is_there_for_the_next_process(store, tmp_path):
    store.route(
        [
            Address("database", "database", [Assessment, Alert]),
            Address("pager", "pager", [Notice]),
            Address("idle", "idle", []),
        ]
    )
    [notice] = store.record(STRUCTURE, [DAMAGED], 7, 6 * NS)
    with Store(tmp_path) as other:
        latest = other.latest(NAME)
        assert (latest.assessment, latest.journal_id, latest.stream_ns) == (DAMAGED, 7, 6 * NS)
        assert other.client_id == store.client_id
        closed = other.alerts.close(notice.alert.id, "it's fine")
    assert store.alerts.of(NAME) == [closed]
    assert list(store.outbox.peek("database", 10).values()) == [DAMAGED, notice.alert, closed]
    assert list(store.outbox.peek("pager", 10).values()) == [notice]
    store.outbox.remove(store.outbox.peek("pager", 10))
    assert store.outbox.backlog() == {"database": 3, "pager": 0}
    with pytest.raises(InputError, match="no open alert 1"):
        store.alerts.close(1, "again")


def test_history_is_thinned_and_ends_with_the_newest(store):
    store.record(STRUCTURE, [Assessment(NAME, t * NS, "healthy") for t in range(1001)], 0, None)
    assert [a.time_ns // NS for a in store.results(NAME, -5000 * NS, 1000 * NS).spread(5)] == [
        0,
        250,
        500,
        750,
        1000,
    ]


def test_old_rows_expire_by_arrival_and_alerts_never(store):
    store.route([Address("database", "database", [Assessment]), Address("pager", "pager", [Notice])])
    store.journal.append([(NAME, Scalar("air", "temperature", 0, 1.0))])
    store.record(STRUCTURE, [DAMAGED], 1, None)
    retention, now = Retention(samples_days=1, results_days=3, excerpts_days=5), time.time()
    expired = [store.space.expire(retention, now + days * DAY_S) for days in (0, 2, 4, 6)]
    assert expired == [{}, {"journal": 1}, {"results": 1, "outbox": 1}, {"excerpts": 1}]
    assert len(store.alerts.of(NAME)) == store.outbox.backlog()["pager"] == 1
    store.journal.append([(NAME, Scalar("air", "temperature", 0, 1.0))])
    assert store.journal.last_id() == 2  # a reused id would be skipped by the analysis


def test_old_results_are_thinned_to_the_first_of_each_state_in_each_hour(store):
    results = [Assessment(NAME, t * NS, "damaged" if t == 4200 else "healthy") for t in range(0, 9000, 600)]
    store.record(STRUCTURE, results, 0, None)
    store.space.expire(Retention(), time.time() + 31 * DAY_S)
    store.record(STRUCTURE, [Assessment(NAME, 9000 * NS, "healthy")], 0, None)
    assert [a.time_ns // NS for a in store.results(NAME, 0, 9000 * NS)] == [0, 3600, 4200, 7200, 9000]


def test_the_samples_around_alerts_and_each_strong_event_outlast_the_rest(store):
    blocks = [Block("A", t * NS, 10, np.ones(100)) for t in range(0, 30_000, 10)]
    store.journal.append((name, block) for block in blocks for name in (NAME, "other"))
    shaken = (Finding(Cause.STRONG_MOTION, "strong motion", "critical", "strong motion"),)
    events = [Assessment(NAME, t * NS, "inconclusive", findings=shaken) for t in (10_000, 20_000)]
    store.record(STRUCTURE, [DAMAGED, *events], 0, None)
    while store.space.expire(Retention(), time.time() + 8 * DAY_S):
        pass
    assert not list(store.stream(NAME, 0, 30_000 * NS).readings())  # which is what a baseline learns from
    kept = {block.start_ns // NS for block in store.excerpt(NAME, 0, 30_000 * NS).readings()}
    assert kept >= {*range(0, 1600, 10), *range(8400, 11_600, 10), *range(18_400, 21_600, 10)}
    assert not kept & {*range(1610, 8200), *range(11_600, 18_200), *range(21_600, 30_000)}
    assert not list(store.excerpt("other", 0, 30_000 * NS).readings())


@pytest.mark.parametrize(
    ("cause", "kept_s"), [(Cause.UNEXPLAINED, 1600), (Cause.MODES_LOST, 1600), (Cause.SENSOR_DEAD, 120)]
)
def test_an_alert_about_the_modes_keeps_enough_samples_to_find_them_again(store, cause, kept_s):
    found = Assessment(NAME, 5000 * NS, "inconclusive", findings=(Finding(cause, "", "warning", "a change"),))
    store.record(STRUCTURE, [found], 0, None)
    [period] = store.periods(NAME)
    assert period[:2] == ((5000 - kept_s) * NS, (5000 + kept_s) * NS)


def test_room_is_made_in_the_stated_order(store):
    store.route([Address("database", "database", [Assessment, Alert])])
    store.journal.append((NAME, Block("A", t * NS, 10, np.ones(10))) for t in range(3000))
    store.record(STRUCTURE, [DAMAGED], 0, None)
    order = []
    while deleted := store.space.shed(0):
        order += deleted
    assert list(dict.fromkeys(order)) == ["journal", "results", "outbox", "excerpts"]
    assert list(store.results(NAME, 0, 5 * NS)) == [DAMAGED]
    assert list(store.outbox.peek("database", 9).values()) == store.alerts.of(NAME)


def test_a_confined_store_refuses_to_grow_and_reuses_what_is_shed(store):
    blocks = [(NAME, Block("A", t * NS, 10, np.ones(100))) for t in range(500)]
    store.journal.append(blocks * 4)
    store.space.confine(0)
    with pytest.raises(sqlite3.OperationalError, match="full"):
        store.journal.append(blocks)
    store.space.shed(0.9 * store.space.file_bytes())
    store.journal.append(blocks)
    assert store.journal.last_id() == 2500


def test_a_newer_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / "spanwatch.db")) as db:
        db.execute("PRAGMA user_version = 99")
    with pytest.raises(InputError, match="format 99"):
        Store(tmp_path)


def test_no_write_begins_while_another_commits_and_checkpoints(store, tmp_path):
    def is_locked():
        folder = os.open(tmp_path, os.O_RDONLY)
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        finally:
            os.close(folder)
        return False

    writes = []
    store.db.set_trace_callback(
        lambda sql: sql.split()[0] in ("SELECT", "PRAGMA") or writes.append(is_locked())
    )
    store.route([Address("pager", "pager", [Notice])])
    store.journal.append([(NAME, Scalar("air", "temperature", 0, 1.0))])
    store.record(STRUCTURE, [DAMAGED], 0, None)
    store.outbox.mark_served(1, ["target"])
    store.outbox.remove([1])
    store.alerts.close(1, "done")
    store.space.shed(0)
    assert set(writes) == {True}
    assert not is_locked()


@pytest.mark.parametrize("seed", range(5))
def test_pieces_give_back_every_bit_in_order_of_arrival_and_of_time(store, seed):
    rng, sent = np.random.default_rng(seed), []
    for _ in range(30):
        batch = []
        for time_ns in (rng.integers(60) + rng.integers(12, size=rng.integers(1, 20))) * NS:
            values = rng.choice([rng.normal(size=9), rng.integers(3, size=9), np.full(9, np.nan)]).astype(
                "f4"
            )
            block = Block(rng.choice(["A", "B"]).item(), int(time_ns), 100.0, values[: rng.integers(1, 10)])
            batch.append(block if rng.random() < 0.8 else Scalar("air", "temperature", int(time_ns), 20.1))
        store.journal.append((NAME, reading) for reading in batch)
        sent += batch

    def gist(readings):
        return [
            (r.sensor, r.time_ns, r.values.tobytes() if isinstance(r, Block) else r.value) for r in readings
        ]

    entries = store.journal.after(0, 999)
    assert [entry.id for entry in entries] == list(range(1, len(sent) + 1))
    assert gist(entry.reading for entry in entries) == gist(sent)
    by_time = sorted((r for r in sent[:200] if 20 * NS <= r.time_ns < 50 * NS), key=lambda r: r.time_ns)
    assert gist(store.journal.starting(NAME, 20 * NS, 50 * NS, 200, 999)) == gist(by_time)
    store.journal.set_aside(NAME, 30 * NS, 150)
    right = [reading for id, reading in enumerate(sent, 1) if id >= 150 or reading.time_ns < 30 * NS]
    assert gist(entry.reading for entry in store.journal.after(0, 999)) == gist(right)
    assert len(list(store.excerpt(NAME, 0, 99 * NS).readings())) == len(sent)


def test_a_converters_samples_take_half_their_room(store):
    counts = np.random.default_rng(0).normal(0, 20, (25, 100)).round()
    store.journal.append(
        (NAME, Block("A", i * NS // 5, 100, 9.81 + 3.8e-5 * row)) for i, row in enumerate(counts)
    )
    assert store.db.execute("SELECT sum(length(samples)) FROM journal").fetchone()[0] < 4 * counts.size / 2
