"""Independent jobs, in this process or on Dask's workers: an archive's recordings, a fleet's networks."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from spanwatch.analyses.baseline import SlowBaseline
from spanwatch.config import Structure
from spanwatch.detection.baseline import Baseline
from spanwatch.errors import InputError
from spanwatch.formats.recordings import streams
from spanwatch.formats.recordings.options import DEFAULTS, ReadOptions
from spanwatch.models.model import Model
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.monitor import Monitor, assess
from spanwatch.monitor.periods import Outcome, Period, assess_period, joined, periods
from spanwatch.monitor.state import MonitorState
from spanwatch.samples import Stream


@dataclass(frozen=True)
class Cluster:
    """Workers on this machine, or those of a scheduler. With neither, the jobs run in this process."""

    workers: int = 1
    scheduler: str | None = None

    @property
    def is_parallel(self) -> bool:
        return self.workers > 1 or bool(self.scheduler)

    def map[Job, Result](self, work: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
        """The results, in the order of the jobs."""
        if not self.is_parallel:
            yield from (_on_one_thread(work, job) for job in jobs)
            return
        with self._client() as client:
            futures = client.map(partial(_on_one_thread, work), jobs, pure=False)[::-1]
            while futures:
                yield futures.pop().result()

    def _client(self) -> Any:
        try:
            import dask
            import distributed
        except ImportError:
            raise InputError("--workers and --scheduler need Dask: pip install 'spanwatch[dask]'") from None
        connect: Any = distributed.Client
        if self.scheduler:
            return connect(self.scheduler)
        local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
        # By default workers hand memory back at once, and then fault it in again for every array.
        with dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None}):
            return connect(n_workers=self.workers, threads_per_worker=1, **local)


@dataclass(frozen=True)
class Assessed:
    source: str
    timed: bool
    assessments: Iterable[Assessment]


def assess_files(
    structure: Structure,
    baseline: Baseline | None,
    model: Model | None,
    paths: Sequence[Path],
    cluster: Cluster,
    separately: bool = False,
    options: ReadOptions = DEFAULTS,
    slow: SlowBaseline | None = None,
) -> Iterator[Assessed]:
    """Workers share the files that are not joined, and the periods of a long stream."""
    monitor = partial(Monitor, structure, baseline, model, slow=slow)
    judge = partial(assess, structure, baseline, model, slow=slow)
    if not separately:
        recordings = streams(paths, structure, options)
        apart = [stream for stream in recordings if not stream.timed]
        apart = apart if cluster.is_parallel and len(apart) > 1 else []
        for stream in recordings[: len(recordings) - len(apart)]:
            span_ns = min(start for _, start, _ in stream.files), max(end for *_, end in stream.files)
            parts = periods(structure, baseline, *span_ns, cluster.workers) if cluster.is_parallel else []
            if len(parts) > 1:
                by_period = partial(_assess_period, structure, monitor, options, stream.files)
                verdicts = joined(
                    structure, zip(parts, cluster.map(by_period, parts), strict=True), by_period
                )
            else:
                verdicts = judge(stream)
            yield Assessed(stream.source, stream.timed, verdicts)
        paths = [stream.files[0][0] for stream in apart]
    if paths:
        yield from cluster.map(
            partial(_assess_alone, structure, judge, options), [p.resolve() for p in paths]
        )


def train_fleet(
    fleet: Sequence[tuple[Structure, Baseline]], cluster: Cluster, **options: Any
) -> Iterator[Model]:
    """Each structure's model, in order. `options` are those of `train`."""
    return cluster.map(partial(_train, options), fleet)


def _assess_alone(
    structure: Structure, judge: Callable[[Stream], Iterator[Assessment]], options: ReadOptions, path: Path
) -> Assessed:
    [stream] = streams([path], structure, options)
    return Assessed(stream.source, stream.timed, list(judge(stream)))


def _assess_period(
    structure: Structure,
    monitor: Callable[[MonitorState | None], Monitor],
    options: ReadOptions,
    files: Sequence[tuple[Path, int, int]],
    period: Period,
    state: MonitorState | None = None,
) -> Outcome:
    paths = [
        path
        for path, start_ns, end_ns in files
        if end_ns >= period.read_from_ns and start_ns <= period.end_ns
    ]
    readings = (reading for stream in streams(paths, structure, options) for reading in stream.readings())
    return assess_period(structure, monitor(state), readings, period)


def _train(options: dict[str, Any], job: tuple[Structure, Baseline]) -> Model:
    from spanwatch.models.training.model import train

    with threadpool_limits(1):  # again, now that torch has brought its threads
        return train(*job, **options)


def _on_one_thread[Job, Result](work: Callable[[Job], Result], job: Job) -> Result:
    """The number of threads changes the last bits of a result."""
    with threadpool_limits(1):
        return work(job)
