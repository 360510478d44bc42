"""`spanwatch assess`"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

from threadpoolctl import threadpool_limits

from spanwatch.cli.common import print_json, selected
from spanwatch.errors import InputError
from spanwatch.formats.recordings import streams
from spanwatch.monitor.assessment import Assessment
from spanwatch.monitor.monitor import assess
from spanwatch.report.documents import assessment_document
from spanwatch.report.wording import clock_time, verdict
from spanwatch.samples import NS, Stream
from spanwatch.store.commissioning import load_commissioning


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="+", type=Path, metavar="FILE")
    parser.epilog = "With --json every window is printed; without, one a window's length, and each change."


def run(args: argparse.Namespace) -> None:
    config, structure = selected(args)
    recordings = streams(args.files, structure)
    baseline, model = load_commissioning(config, structure)
    with threadpool_limits(1):
        for stream in recordings:
            assessments = _at_least_one(assess(structure, baseline, model, stream), stream)
            if args.json:
                for assessment in assessments:
                    _print_document(assessment, stream)
            else:
                print(stream.source)
                for assessment in _notable(assessments, round(structure.window_s * NS)):
                    _print_text(assessment, stream)


def _at_least_one(assessments: Iterator[Assessment], stream: Stream) -> Iterator[Assessment]:
    first = next(assessments, None)
    if first is None:
        raise InputError(f"{stream.source} has no usable samples; check its channels and its rate")
    yield first
    yield from assessments


def _notable(assessments: Iterable[Assessment], every_ns: int) -> Iterator[Assessment]:
    shown = last = None
    for last in assessments:
        if shown is None or _gist(last) != _gist(shown) or last.time_ns - shown.time_ns >= every_ns:
            yield (shown := last)
    if last is not None and last is not shown:
        yield last


def _gist(assessment: Assessment) -> tuple[str, set[tuple[str, str, str]]]:
    return assessment.state, {
        (finding.kind, finding.subject, finding.level) for finding in assessment.findings
    }


def _print_document(assessment: Assessment, stream: Stream) -> None:
    document = assessment_document(assessment) | {"source": stream.source}
    print_json(document if stream.timed else document | {"time": None, "elapsed_s": assessment.time_ns / NS})


def _print_text(assessment: Assessment, stream: Stream) -> None:
    time = clock_time(assessment.time_ns) if stream.timed else f"{assessment.time_ns / NS:7g} s"
    print(f"  {time}  {verdict(assessment)}", flush=True)
    for finding in assessment.findings:
        if finding.summary != assessment.reason:
            print(f"      {finding.level}: {finding.summary}")
