import numpy as np
import pytest
from distributed import LocalCluster
from msgspec.structs import replace

from spanwatch import archive
from spanwatch.commissioning.learning import learn_baseline
from spanwatch.errors import InputError
from spanwatch.fleet import Cluster, assess_files, train_fleet
from spanwatch.formats.recordings import write_recording
from spanwatch.monitor.periods import assess_period
from spanwatch.samples import NS, Stream
from spanwatch.simulator.bridge import Bridge
from spanwatch.simulator.events import Damage, Impact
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


@pytest.mark.parametrize("missing", [(), (6, 7, 8)])
def test_a_long_archive_is_shared_by_period_with_the_same_states_and_findings(tmp_path, monkeypatch, missing):
    structure = replace(STRUCTURE, window_s=320, hop_s=20)
    baseline = learn_baseline(structure, [Bridge(structure, "dense").stream(1600, seed=1)])
    bridge = Bridge(structure, "dense", events=[Impact(3000, 9, 100_000), Damage(7000, 10.5, 11, 0.2)])
    readings, paths = list(bridge.stream(18_000, start_ns=START_NS, seed=2).readings()), []
    for number in sorted(set(range(10)) - set(missing)):
        part = [each for each in readings if (each.time_ns - START_NS) // (1800 * NS) == number]
        paths.append(tmp_path / f"{number}.mat")
        write_recording(paths[-1], structure, Stream("", True, part.__iter__))

    def assessed(cluster):
        [stream] = assess_files(structure, baseline, None, paths, cluster)
        return [(v.time_ns, v.state, [(f.cause, f.level) for f in v.findings]) for v in stream.assessments]

    alone, calls = assessed(Cluster()), []
    monkeypatch.setattr(Cluster, "map", lambda _, work, jobs: map(work, jobs))
    monkeypatch.setattr("spanwatch.fleet.assess_period", lambda *all: calls.append(0) or assess_period(*all))
    assert assessed(Cluster(workers=3)) == alone
    assert {"healthy", "damaged"} <= {state for _, state, _ in alone}
    assert len(calls) == (4 if missing else 3)  # after a long gap, a period must be assessed again
