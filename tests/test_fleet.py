import numpy as np
import pytest
from distributed import LocalCluster
from msgspec.structs import replace

from spanwatch import archive
from spanwatch.errors import InputError
from spanwatch.fleet import Cluster, assess_files, train_fleet
from spanwatch.formats.recordings import write_recording
from spanwatch.samples import NS
from spanwatch.simulator.bridge import Bridge
from testbed import field
from testbed.traffic import START_NS

STRUCTURE = replace(field.STRUCTURE, hop_s=5)


@pytest.fixture(scope="module")
def workers():
    with LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as local:
        yield Cluster(scheduler=local.scheduler_address)


@pytest.mark.parametrize("separately", [False, True])
def test_two_workers_assess_as_one_process_does(tmp_path, workers, separately):
    bridge, paths = (
        Bridge(STRUCTURE, "dense"),
        [tmp_path / name for name in ("a.npy", "b.mat", "c.mat", "d.npy")],
    )
    for number, path in enumerate(paths):
        write_recording(
            path, STRUCTURE, bridge.stream(340, start_ns=START_NS + number * 340 * NS, seed=number)
        )

    def assessed(cluster):
        found = assess_files(STRUCTURE, *field.commissioned(), paths, cluster, separately)
        return [(stream.source, list(stream.assessments)) for stream in found]

    alone = assessed(Cluster())
    sources = [path.name for path in paths] if separately else ["b.mat to c.mat", "a.npy", "d.npy"]
    assert [source for source, _ in alone] == sources
    assert all(assessments[0].zones for _, assessments in alone)
    assert assessed(workers) == alone


def test_a_worker_trains_the_same_network(workers):
    baseline, model = field.commissioned()
    [trained] = train_fleet([(STRUCTURE, baseline)], workers, quick=True)
    assert archive.encode(trained) == archive.encode(model)


def test_a_workers_refusal_reaches_the_user(tmp_path, workers):
    np.save(tmp_path / "two.npy", np.random.default_rng(0).normal(size=(9000, 2)))
    with pytest.raises(InputError, match="do not match"):
        list(assess_files(STRUCTURE, None, None, [tmp_path / "two.npy"], workers, separately=True))
