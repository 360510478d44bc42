"""Runs the commands of the commissioning guide in the present folder, on a bridge that is no example.

It stands in for the people, the sensors, the broker and a recipient. To save time all training is `--quick`.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Event, Thread

from spanwatch.cli.common import parse_time
from spanwatch.config import load_config
from spanwatch.samples import NS
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.broker import embedded_broker
from spanwatch.simulator.publisher import publish

PROGRAM = Path(sys.executable).with_name("spanwatch")
HEALTHY_S = 4 * 3600
CONFIG = Path("config.toml")
BRIDGE = """
[[structures]]
name = "mill-lane"
simulated = true
sample_rate_hz = 40
hop_s = 50
sensors = [
  { id = "N1", x_m = 7 }, { id = "N2", x_m = 14 }, { id = "N3", x_m = 21 },
  { id = "S1", x_m = 36 }, { id = "S2", x_m = 45 }, { id = "S3", x_m = 54 },
]
beam = { spans_m = [28, 34], bending_stiffness_n_m2 = 2.4e10, mass_kg_per_m = 9000 }
"""


class Recipient(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response(200)
        self.end_headers()


def spanwatch(*words: str) -> str:
    print("spanwatch", *words, flush=True)
    done = subprocess.run([PROGRAM, *words], stdout=subprocess.PIPE, text=True)
    assert not done.returncode, done.stdout
    return done.stdout


def go_live(stack: ExitStack) -> None:
    """End the rehearsal, and name a broker and a recipient."""
    shutil.rmtree(load_config(CONFIG).state_dir)
    recipient = HTTPServer(("127.0.0.1", 0), Recipient)
    Thread(target=recipient.serve_forever, daemon=True).start()
    service = f"""
        mqtt = {{ url = "{stack.enter_context(embedded_broker())}", version = "3.1.1" }}
        http.listen = "127.0.0.1:0"
        alerts.notify = ["json://127.0.0.1:{recipient.server_port}/"]
    """
    CONFIG.write_text(service + BRIDGE.replace("simulated = true", ""))


def send(seconds: int, start_ns: int, speed: float | None = None, stop: Event | None = None) -> None:
    """Publish what the bridge's sensors read, with the options of `publish`."""
    config = load_config(CONFIG)
    [structure] = config.structures
    stream = Bridge(structure, scatter=0.05).stream(seconds, start_ns=start_ns, seed=seconds)
    publish(config.mqtt.url, structure, stream.readings(), speed, stop)


def start_daemon(stack: ExitStack) -> subprocess.Popen:
    with Path("daemon.log").open("w") as log:
        daemon = stack.enter_context(subprocess.Popen([PROGRAM, "run"], stderr=log))
    stack.callback(daemon.terminate)
    while "subscribed" not in (said := Path("daemon.log").read_text()):
        assert daemon.poll() is None, said
        time.sleep(0.2)
    return daemon


def await_state(state: str) -> None:
    deadline = time.monotonic() + 60
    while (status := json.loads(spanwatch("status", "--json")))["state"] != state:
        assert time.monotonic() < deadline, status
        time.sleep(1)


def verdict(*events: str) -> dict:
    spanwatch(
        "simulate", "--out", "later.npy", "--seconds", "1600", "--scatter", "0.05", "--seed", "2", *events
    )
    return json.loads(spanwatch("assess", "later.npy", "--json").splitlines()[-1])


def follow(guide: Path, stack: ExitStack) -> subprocess.Popen:
    """Returns the daemon."""
    additions = {"train": ["--quick"], "simulate": ["--seed", "1"], "check": ["--seconds", "6"]}
    for line in "".join(re.findall(r"```sh\n(.*?)```", guide.read_text(), re.DOTALL)).splitlines():
        _, command, *words = shlex.split(line, comments=True)
        if command == "run":
            daemon = start_daemon(stack)
            continue
        with ThreadPoolExecutor(1) as sensors, ExitStack() as afterwards:
            if command == "check":
                go_live(stack)
                afterwards.callback((checked := Event()).set)
                sensors.submit(send, 120, time.time_ns(), speed=1, stop=checked)
            elif "--from" in words:
                send(HEALTHY_S, start_ns := parse_time(words[words.index("--from") + 1]))
                await_state("learning")
            spanwatch(command, *words, *additions.get(command, []))
        if command == "init":
            CONFIG.write_text(BRIDGE)
    send(200, start_ns + HEALTHY_S * NS)
    await_state("healthy")
    return daemon


def main(guide: Path) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    with ExitStack() as stack:
        daemon = follow(guide, stack)
    assert daemon.returncode == 0
    healthy, damaged = verdict(), verdict("--damage", "span2-middle:0.15")
    assert healthy["state"] == "healthy", healthy
    assert damaged["state"] == "damaged", damaged
    assert abs(damaged["zones"]["span2-middle"]["loss"] - 0.15) < 0.04, damaged
    spanwatch("report", "--out", "report.html")
    assert "Blind spots" in Path("report.html").read_text()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
