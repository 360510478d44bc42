-- Format 5. Times ending in _ns are the samples' own. Those ending in _s are the store's, which count only
-- the time for which a daemon has run; in `latest` alone it is this machine's clock.

CREATE TABLE IF NOT EXISTS identity (client_id TEXT NOT NULL);
INSERT INTO identity SELECT 'spanwatch' || hex(randomblob(7)) WHERE NOT EXISTS (SELECT * FROM identity);

-- Readings in order of arrival. `samples` is little-endian float32; a slow quantity has one, and no rate.
-- A row that has `last_ns` is a compressed piece of several readings, which pieces.py describes.
CREATE TABLE IF NOT EXISTS journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    received_s REAL NOT NULL,
    structure TEXT NOT NULL,
    sensor TEXT NOT NULL,
    start_ns INTEGER NOT NULL,
    fs REAL,
    samples BLOB NOT NULL,
    quantity TEXT NOT NULL,
    last_ns INTEGER
);
CREATE INDEX IF NOT EXISTS journal_by_time ON journal (structure, start_ns);

-- What the decoders must remember, such as a sensor's metadata.
CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value BLOB NOT NULL);

-- The periods around alerts and strong events, and their readings once these have left the journal.
CREATE TABLE IF NOT EXISTS periods (
    structure TEXT NOT NULL,
    from_ns INTEGER NOT NULL,
    to_ns INTEGER NOT NULL,
    alert_id INTEGER,
    UNIQUE (structure, to_ns, from_ns, alert_id)
);
CREATE TABLE IF NOT EXISTS excerpts (
    id INTEGER PRIMARY KEY,
    received_s REAL NOT NULL,
    structure TEXT NOT NULL,
    sensor TEXT NOT NULL,
    start_ns INTEGER NOT NULL,
    fs REAL,
    samples BLOB NOT NULL,
    quantity TEXT NOT NULL,
    last_ns INTEGER
);
CREATE INDEX IF NOT EXISTS excerpts_by_time ON excerpts (structure, start_ns);

CREATE TABLE IF NOT EXISTS results (
    structure TEXT NOT NULL,
    time_ns INTEGER NOT NULL,
    state TEXT NOT NULL,
    recorded_s REAL NOT NULL,
    assessment BLOB NOT NULL,
    UNIQUE (structure, time_ns)
);

-- What is left of old results: the first of each state in each hour.
CREATE TABLE IF NOT EXISTS hourly_results (
    structure TEXT NOT NULL,
    hour INTEGER NOT NULL,
    state TEXT NOT NULL,
    time_ns INTEGER NOT NULL,
    assessment BLOB NOT NULL,
    UNIQUE (structure, hour, state)
);
CREATE INDEX IF NOT EXISTS hourly_results_by_time ON hourly_results (structure, time_ns);

-- The modes of windows that do not overlap, which are never deleted.
CREATE TABLE IF NOT EXISTS windows (
    structure TEXT NOT NULL,
    time_ns INTEGER NOT NULL,
    modes BLOB NOT NULL,
    UNIQUE (structure, time_ns)
);

-- Each accelerometer's peak in each minute of the hour from `time_ns`. They are never deleted either.
CREATE TABLE IF NOT EXISTS peaks (
    structure TEXT NOT NULL,
    time_ns INTEGER NOT NULL,
    peaks BLOB NOT NULL,
    UNIQUE (structure, time_ns)
);

-- What each structure's monitor carried at the end of some recent windows.
CREATE TABLE IF NOT EXISTS checkpoints (
    structure TEXT NOT NULL,
    time_ns INTEGER NOT NULL,
    state BLOB NOT NULL,
    UNIQUE (structure, time_ns)
);

-- Each structure's last verdict, and how far into the journal and the stream it reached.
CREATE TABLE IF NOT EXISTS latest (
    structure TEXT PRIMARY KEY,
    journal_id INTEGER NOT NULL,
    stream_ns INTEGER,
    recorded_s REAL NOT NULL,
    assessment BLOB NOT NULL
);

CREATE TABLE IF NOT EXISTS alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    structure TEXT,  -- NULL for the daemon itself
    seen_ns INTEGER NOT NULL,
    closed_ns INTEGER,
    alert BLOB NOT NULL
);
CREATE INDEX IF NOT EXISTS alerts_by_structure ON alerts (structure, closed_ns, seen_ns);
CREATE TABLE IF NOT EXISTS history (id INTEGER PRIMARY KEY, alert_id INTEGER NOT NULL, step BLOB NOT NULL);
CREATE INDEX IF NOT EXISTS history_by_alert ON history (alert_id);

-- Which kinds of item each destination takes, and the items that it has yet to accept.
CREATE TABLE IF NOT EXISTS routes (kind TEXT NOT NULL, destination TEXT NOT NULL, name TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS outbox (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    queued_s REAL NOT NULL,
    destination TEXT NOT NULL,
    kind TEXT NOT NULL,
    item BLOB NOT NULL,
    served TEXT NOT NULL DEFAULT '[]'  -- in JSON, the destination's targets that already have it
);
CREATE INDEX IF NOT EXISTS outbox_by_destination ON outbox (destination, id);

PRAGMA user_version = 5;
