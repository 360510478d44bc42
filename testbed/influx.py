"""Stand-ins for the write endpoint of InfluxDB 2 and 3, for `servers.webhook`.

They give the answers of those servers' source and documentation. A line is at fault if it holds `conflict`,
as one does whose field has another type in the database.
"""

import json


class InfluxDB2:
    """It stores the good lines of a batch, and answers 422 for the others."""

    def __init__(self, conflict):
        self.conflict, self.stored = conflict, set()

    def __call__(self, path, body):
        if not path.startswith("/api/v2/write?"):
            return 404, {}, b""
        lines = body.decode().splitlines()
        return self.write(lines, [line for line in lines if self.conflict in line])

    def write(self, lines, faulty):
        self.stored |= set(lines) - set(faulty)
        if not faulty:
            return 204, {}, b""
        message = (
            f"failure writing points to database: partial write: field type conflict dropped={len(faulty)}"
        )
        error = {"code": "unprocessable entity", "message": message}
        return 422, {"Content-Type": "application/json; charset=utf-8"}, json.dumps(error).encode()


class InfluxDB3(InfluxDB2):
    """It refuses an empty write, and a batch whole. Its errors have no Content-Type."""

    def write(self, lines, faulty):
        if not lines:
            return 400, {}, b"incoming write was empty"
        if not faulty:
            return super().write(lines, faulty)
        data = {"error_message": "invalid column type", "line_number": lines.index(faulty[0]) + 1}
        return 400, {}, json.dumps({"error": "parsing failed for write_lp endpoint", "data": data}).encode()
