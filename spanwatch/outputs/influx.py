"""Writes to InfluxDB, synchronously: the client's batching mode loses points without a word."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from influxdb_client.client.influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException
from urllib3.exceptions import HTTPError

from spanwatch.alerts.alert import Alert
from spanwatch.config import InfluxDB, Structure
from spanwatch.credentials import secret, tls_context
from spanwatch.monitor.assessment import Assessment
from spanwatch.outputs.delivery import Undelivered
from spanwatch.outputs.metrics import Metrics
from spanwatch.outputs.points import alert_line, assessment_lines
from spanwatch.store.outbox import Address, Item

TIMEOUT_MS = 10_000
REFUSALS = (400, 413, 422)  # a bad line, too large a batch, and a partial write
PROBE = "spanwatch_check ok=true"  # a point that any working server takes
CREDENTIALS = "check SPANWATCH_INFLUXDB_TOKEN, or on 1.x SPANWATCH_INFLUXDB_USERNAME and _PASSWORD"
REMEDIES = {401: CREDENTIALS, 403: CREDENTIALS, 404: 'check influxdb.bucket; a 1.x server needs api = "v1"'}


class Influx:
    address = Address("influxdb", "influxdb", (Assessment, Alert))
    batch = 200

    def __init__(self, settings: InfluxDB, structures: Sequence[Structure], metrics: Metrics) -> None:
        self._settings, self._metrics = settings, metrics
        self._structures = {structure.name: structure for structure in structures}
        username = secret("INFLUXDB_USERNAME")
        token = f"{username}:{secret('INFLUXDB_PASSWORD') or ''}" if username else secret("INFLUXDB_TOKEN")
        url = settings.url.rstrip("/")
        tls: dict[str, Any] = {"ssl_context": tls_context("INFLUXDB")} if url.startswith("https") else {}
        self._client = InfluxDBClient(url, token or "", timeout=TIMEOUT_MS, auth_basic=bool(username), **tls)

    def send(self, items: Sequence[Item]) -> None:
        lines: list[str] = []
        for item in items:
            if isinstance(item, Assessment):
                lines += assessment_lines(item, self._structures.get(item.structure))
            elif isinstance(item, Alert):
                lines.append(alert_line(item))
        with self._explained():
            self._write(lines)

    def test(self) -> None:
        with self._explained():
            self._put([PROBE])

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ApiException as error:
            remedy = REMEDIES.get(error.status, _said(error))
            raise Undelivered(f"it answered {error.status} {error.reason}: {remedy}") from None
        except (HTTPError, OSError) as error:
            raise Undelivered(f"cannot reach {self._settings.url}: {error}") from None

    def _write(self, lines: list[str], probed: bool = False) -> None:
        """Where a batch is refused, halve it until the lines at fault stand alone."""
        try:
            self._put(lines)
        except ApiException as error:
            if error.status not in REFUSALS:
                raise
            if not probed:  # a proxy or a wrong setting gives the same answers, and is no fault of the points
                self._put([PROBE])
            if len(lines) > 1:
                self._write(lines[: len(lines) // 2], probed=True)
                self._write(lines[len(lines) // 2 :], probed=True)
            else:
                text = f"InfluxDB refused a point: {_said(error)}"
                self._metrics.trouble(self._metrics.rejected_points, (), text)

    def _put(self, lines: list[str]) -> None:
        bucket, body = self._settings.bucket, "\n".join(lines).encode()
        if self._settings.api == "v2":
            self._post("/api/v2/write", {"org": self._settings.org, "bucket": bucket}, body)
            return
        try:
            self._post("/write", {"db": bucket}, body)
        except ApiException as error:
            if "database not found" not in _said(error):
                raise
            quoted = bucket.replace("\\", "\\\\").replace('"', '\\"')
            self._post("/query", {"q": f'CREATE DATABASE "{quoted}"'})
            self._post("/write", {"db": bucket}, body)

    def _post(self, path: str, query: dict[str, str], body: bytes = b"") -> None:
        api: Any = self._client.api_client
        headers = {"Content-Type": "text/plain; charset=utf-8"}
        api.call_api(path, "POST", query_params=list(query.items()), header_params=headers, body=body)


def _said(error: ApiException) -> str:
    return repr(error.body)[:300]
