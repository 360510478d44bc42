"""Writes to InfluxDB, synchronously: the client's batching mode loses points without a word."""

from collections.abc import Sequence
from typing import Any

from influxdb_client.client.influxdb_client import InfluxDBClient
from influxdb_client.rest import ApiException
from urllib3.exceptions import HTTPError

from spanwatch.alerts.policy import Alert
from spanwatch.config import InfluxDB, Structure
from spanwatch.credentials import secret, tls_context
from spanwatch.monitor.assessment import Assessment
from spanwatch.outputs.delivery import Undelivered
from spanwatch.outputs.metrics import Metrics
from spanwatch.outputs.points import alert_line, assessment_lines
from spanwatch.store.outbox import Item

TIMEOUT_MS = 10_000
REJECTED, TOO_LARGE = (400, 422), 413
CREDENTIALS = "check SPANWATCH_INFLUXDB_TOKEN, or on 1.x SPANWATCH_INFLUXDB_USERNAME and _PASSWORD"
REMEDIES = {401: CREDENTIALS, 403: CREDENTIALS, 404: 'check influxdb.bucket; a 1.x server needs api = "v1"'}


class Influx:
    name = "influxdb"
    kinds: tuple[type[Item], ...] = (Assessment, Alert)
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
        try:
            try:
                self._write(lines)
            except ApiException as error:
                if self._settings.api != "v1" or "database not found" not in _said(error):
                    raise
                quoted = self._settings.bucket.replace("\\", "\\\\").replace('"', '\\"')
                self._post("/query", {"q": f'CREATE DATABASE "{quoted}"'})
                self._write(lines)
        except ApiException as error:
            remedy = REMEDIES.get(error.status, _said(error))
            raise Undelivered(f"it answered {error.status} {error.reason}: {remedy}") from None
        except (HTTPError, OSError) as error:
            raise Undelivered(f"cannot reach {self._settings.url}: {error}") from None

    def _write(self, lines: list[str]) -> None:
        """Where a whole batch is refused, halve it until the lines at fault stand alone."""
        bucket, body = self._settings.bucket, "\n".join(lines).encode()
        try:
            if self._settings.api == "v1":
                self._post("/write", {"db": bucket}, body)
            else:
                self._post("/api/v2/write", {"org": self._settings.org, "bucket": bucket}, body)
        except ApiException as error:
            # A proxy, or TLS spoken to in plain text, answers 400 too, and that is no fault of the points.
            if error.status != TOO_LARGE and not (error.status in REJECTED and _is_json(error)):
                raise
            if len(lines) > 1:
                self._write(lines[: len(lines) // 2])
                self._write(lines[len(lines) // 2 :])
            else:
                self._metrics.trouble(
                    self._metrics.rejected_points, (), f"InfluxDB refused a point: {_said(error)}"
                )

    def _post(self, path: str, query: dict[str, str], body: bytes = b"") -> None:
        api: Any = self._client.api_client
        headers = {"Content-Type": "text/plain; charset=utf-8"}
        api.call_api(path, "POST", query_params=list(query.items()), header_params=headers, body=body)


def _said(error: ApiException) -> str:
    return repr(error.body)[:300]


def _is_json(error: ApiException) -> bool:
    return "json" in error.headers.get("Content-Type", "")
