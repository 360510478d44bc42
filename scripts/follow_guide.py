"""Runs the commands of the commissioning guide in the present folder, on a bridge that is no example.

It does by itself what the guide leaves to people and sensors. To save time all training is `--quick`.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from spanwatch.cli.common import parse_time
from spanwatch.config import load_config
from spanwatch.simulator.bridge import Bridge
from spanwatch.store.store import Store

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


def spanwatch(*words: str) -> str:
    print("spanwatch", *words, flush=True)
    command = [Path(sys.executable).with_name("spanwatch"), *words]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def go_live(start: str) -> None:
    """End the rehearsal, and leave in the journal what the daemon would have stored."""
    config = load_config(CONFIG)
    shutil.rmtree(config.state_dir)
    CONFIG.write_text(BRIDGE.replace("simulated = true", ""))
    [structure] = config.structures
    stream = Bridge(structure, scatter=0.05).stream(4 * 3600, start_ns=parse_time(start), seed=1)
    with Store(config.state_dir) as store:
        store.journal.append((structure.name, reading) for reading in stream.readings())


def verdict(*events: str) -> dict:
    spanwatch(
        "simulate", "--out", "later.npy", "--seconds", "1600", "--scatter", "0.05", "--seed", "2", *events
    )
    return json.loads(spanwatch("assess", "later.npy", "--json").splitlines()[-1])


def main(guide: Path) -> None:
    os.environ["OMP_NUM_THREADS"] = "1"
    for block in re.findall(r"```sh\n(.*?)```", guide.read_text(), re.DOTALL):
        for line in block.splitlines():
            _, command, *words = shlex.split(line, comments=True)
            if "--from" in words:
                go_live(words[words.index("--from") + 1])
            additions = {"train": ["--quick"], "simulate": ["--seed", "1"]}
            spanwatch(command, *words, *additions.get(command, []))
            if command == "init":
                CONFIG.write_text(BRIDGE)
    healthy, damaged = verdict(), verdict("--damage", "span2-middle:0.15")
    assert healthy["state"] == "healthy", healthy
    assert damaged["state"] == "damaged", damaged
    assert abs(damaged["zones"]["span2-middle"]["loss"] - 0.15) < 0.04, damaged
    spanwatch("report", "--out", "report.html")
    assert "Blind spots" in Path("report.html").read_text()


if __name__ == "__main__":
    main(Path(sys.argv[1]))
