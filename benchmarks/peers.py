"""pyOMA2 and KOMA, for the benchmarks to compare with.

They run in a worker process, which is this file under the interpreter that SPANWATCH_PEERS_PYTHON names.
Without that variable, the pinned requirements are installed into `.venv/peers` on first use.
"""

import os
import pickle
import subprocess
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Peer = Literal["pyoma2", "koma"]
PEERS: tuple[Peer, ...] = ("pyoma2", "koma")

BLOCK_ROWS = 40
ORDERS = range(2, 61, 2)
KOMA_STABLE_OVER = 1  # orders over which a pole must hold; with more, KOMA is slower and loses modes


@dataclass(frozen=True)
class PeerResult:
    frequencies_hz: Array  # ascending
    cpu_s: float  # identification and clustering, without imports and transfer
    error: str = ""  # what the peer raised; it then found no modes


class Peers:
    """A context manager that holds one single-threaded worker."""

    def __enter__(self) -> Self:
        one_thread = {f"{library}_NUM_THREADS": "1" for library in ("OMP", "OPENBLAS", "MKL")}
        quiet = {"MPLBACKEND": "Agg", "TQDM_DISABLE": "1", "PYOMA_LOG_LEVEL": "ERROR"}
        self._worker = subprocess.Popen(
            [_interpreter(), "-I", __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | one_thread | quiet,
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._worker.kill()
        self._worker.communicate()

    def identify(self, peer: Peer, samples: Array, fs: float) -> PeerResult:
        """A peer's modes in samples × channels."""
        requests, replies = self._worker.stdin, self._worker.stdout
        assert requests is not None
        assert replies is not None
        pickle.dump((peer, np.asarray(samples, float), fs), requests)
        requests.flush()
        return PeerResult(*pickle.load(replies))


def _interpreter() -> str:
    if named := os.environ.get("SPANWATCH_PEERS_PYTHON"):
        return named
    requirements = Path(__file__).with_name("peers-requirements.txt")
    home = Path(__file__).resolve().parents[1] / ".venv" / "peers"
    python, installed = home / "bin" / "python", home / requirements.name
    if not installed.exists() or installed.read_text() != requirements.read_text():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", requirements], check=True)
        installed.write_text(requirements.read_text())
    return str(python)


def _load_pyoma2() -> Callable[[Array, float], Array]:
    from pyoma2.algorithms.data.run_params import Clustering
    from pyoma2.algorithms.ssi import SSI
    from pyoma2.setup.single import SingleSetup

    def identify(samples: Array, fs: float) -> Array:
        ssi = SSI(name="ssi", method="cov_R", br=BLOCK_ROWS, ordmax=ORDERS[-1], step=ORDERS.step)
        setup = SingleSetup(samples, fs)
        setup.add_algorithms(ssi)
        setup.run_by_name("ssi")
        ssi.add_clustering(Clustering(name="modes", quick="hier_avg"))
        ssi.run_clustering("modes")
        return np.ravel(ssi.result.clustering_results["modes"].Fn)

    return identify


def _load_koma() -> Callable[[Array, float], Array]:
    from koma.clustering import PoleClusterer
    from koma.oma import covssi, find_stable_poles

    def identify(samples: Array, fs: float) -> Array:
        poles = covssi(samples, fs, BLOCK_ROWS, np.array(ORDERS), showinfo=False)
        stable = find_stable_poles(*poles, KOMA_STABLE_OVER)[:3]
        clusterer = PoleClusterer(*stable, min_cluster_size=20, min_samples=20)
        eigenvalues, _, _, cluster, *_ = clusterer.postprocess()
        frequencies = np.abs(eigenvalues) / (2 * np.pi)
        return np.array([np.median(frequencies[cluster == k]) for k in np.unique(cluster)])

    return identify


def _serve() -> None:
    """Answer requests until standard input closes."""
    replies, sys.stdout = sys.stdout.buffer, sys.stderr
    warnings.simplefilter("ignore")
    peers = {"pyoma2": _load_pyoma2(), "koma": _load_koma()}
    while True:
        try:
            peer, samples, fs = pickle.load(sys.stdin.buffer)
        except EOFError:
            return
        identify, began = peers[peer], time.process_time()
        try:
            frequencies, failure = np.sort(identify(samples, fs)), ""
        except Exception as error:
            frequencies, failure = np.empty(0), repr(error)
        pickle.dump((frequencies, time.process_time() - began, failure), replies)
        replies.flush()


if __name__ == "__main__":
    _serve()
