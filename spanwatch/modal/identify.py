"""Automatic identification of the modes in a recording."""

from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import asdict
from numpy.typing import ArrayLike

from spanwatch.errors import InputError
from spanwatch.modal import selection, stabilisation
from spanwatch.modal.bands import Band
from spanwatch.modal.realisation import Estimates, Method, Poles, Realisation, spread_of
from spanwatch.modal.results import Diagram, Fault, Identification, IdentifiedMode, Rejection
from spanwatch.modal.shapes import clock_skews, collinearity, describe
from spanwatch.modal.stabilisation import Candidate
from spanwatch.modal.sums import BandSums
from spanwatch.modal.survey import Survey
from spanwatch.samples import Array


def identify(
    samples: ArrayLike, fs: float, *, names: Sequence[str] | None = None, method: Method = "ssi"
) -> Identification:
    """The modes in accelerations given as samples × channels, at `fs` samples per second."""
    values = np.asarray(samples)
    if values.ndim not in (1, 2) or not values.size or values.dtype.kind not in "fiu":
        raise InputError(
            f"expected real numbers as samples × channels, not {values.dtype} of shape {values.shape}"
        )
    return identify_chunks([values.reshape(len(values), -1)], fs, names=names, method=method)


def identify_chunks(
    chunks: Iterable[Array],
    fs: float,
    *,
    names: Sequence[str] | None = None,
    method: Method = "ssi",
) -> Identification:
    """As `identify`, for consecutive chunks of a recording that need not fit in memory."""
    if not 0 < fs < 1e9:
        raise InputError(f"the sample rate must be a positive number of Hz, not {fs}")
    if method not in ("era", "ssi"):
        raise InputError(f'the method must be "era" or "ssi", not {method!r}')
    return identify_survey(Survey(chunks, fs, names, method))


def identify_survey(survey: Survey) -> Identification:
    candidates: list[Candidate] = []
    models: list[tuple[Band, list[Poles]]] = []
    for band in survey.bands:
        trials = [_model(realisation, band, survey) for realisation in band.realisations]
        found, poles = max(trials, key=lambda trial: _merit(trial[0]), default=([], []))
        candidates += found
        models += [(band.band, poles)] if poles else []
    candidates, modes, faults = _finish(stabilisation.distinct(candidates), survey)
    return Identification(
        modes,
        (*survey.faults, *faults),
        tuple(Rejection(c.frequency_hz, c.damping_ratio, c.reason) for c in candidates if c.reason),
        _diagram(survey, models, [c for c in candidates if not c.reason]),
    )


def _model(realisation: Realisation, band: BandSums, survey: Survey) -> tuple[list[Candidate], list[Poles]]:
    assert band.spectrum
    poles = [realisation.poles(order) for order in stabilisation.model_orders(realisation)]
    return selection.judged(
        stabilisation.recurring(realisation, poles, band.band, survey.seconds),
        band.spectrum,
        survey.distortion,
    ), poles


def _merit(candidates: list[Candidate]) -> tuple[int, float]:
    """Of one weighting against another: more modes beyond doubt, and then surer ones."""
    modes = [c for c in candidates if not c.reason]
    return sum(not mode.doubt for mode in modes), sum(abs(mode.s) / (mode.sd + 1e-30) for mode in modes)


def _finish(
    candidates: list[Candidate], survey: Survey
) -> tuple[list[Candidate], tuple[IdentifiedMode, ...], list[Fault]]:
    """What needs all modes at once: clock skew, peaks of the load, and channels that show no mode."""
    if all(c.reason for c in candidates):
        return candidates, (), []
    spectra = {sums.band.level: sums.spectrum for sums in survey.bands if sums.spectrum}
    candidates = selection.without_load_peaks(selection.without_echoes(candidates), spectra)
    candidates = selection.with_doubts(candidates)
    if not (kept := [c for c in candidates if not c.reason]):
        return candidates, (), []
    modes = Estimates.joined([c.estimate for c in kept])
    skews_s = clock_skews(modes)
    names = np.array(survey.names)[survey.used].tolist()
    clear = (np.abs(modes.shapes) > 3 * spread_of(modes.shape_influence)).any(axis=0)
    faults = [
        Fault(names[i], "skew", f"its clock is off by {1000 * skews_s[i]:+.1f} ms, which was corrected")
        for i in np.flatnonzero(skews_s)
    ] + [
        Fault(names[i], "no modes", "it shows none of the modes: it may be loose, dead or on a support")
        for i in np.flatnonzero(~clear & (2 * clear.sum() > clear.size))
    ]
    modes = modes.scaled(survey.scale * np.exp(np.outer(modes.s, skews_s)))
    modes = modes.mapped(np.eye(len(survey.used))[survey.used])
    rows = zip(describe(modes), collinearity(modes.shapes).tolist(), kept, strict=True)
    return (
        candidates,
        tuple(IdentifiedMode(**asdict(mode), mpc=mpc, uncertain=c.doubt) for mode, mpc, c in rows),
        faults,
    )


def _diagram(survey: Survey, models: list[tuple[Band, list[Poles]]], accepted: list[Candidate]) -> Diagram:
    """Each band gives the poles and the spectrum of its own frequencies."""
    poles = {(hz, order): i for i, mode in enumerate(accepted) for hz, order in mode.members.tolist()}
    for band, of_band in models:
        (every, orders), (low, high) = Poles.pooled(of_band), band.own_hz
        shown = every.oscillating & (low <= every.frequency_hz) & (every.frequency_hz < high)
        for place in zip(every.frequency_hz[shown].tolist(), orders[shown].tolist(), strict=True):
            poles.setdefault(place, -1)
    lines, power = np.empty(0), np.empty(0)
    for sums in survey.bands:
        if spectrum := sums.spectrum:
            top = sums.band.own_hz[1] if sums.band.level else np.inf
            own, above = (spectrum.hz > 0) & (spectrum.hz < top), lines >= top
            sizes = (
                np.square(survey.scale)
                if len(survey.scale) == len(survey.mix)
                else np.square(survey.scale).sum() / len(survey.mix)
            )
            lines = np.append(spectrum.hz[own], lines[above])
            power = np.append((spectrum.power.T * sizes).sum(axis=1)[own], power[above])
    pole_hz, orders = np.reshape(list(poles), (-1, 2)).T
    return Diagram(pole_hz, orders.astype(int), np.array(list(poles.values()), int), lines, power)
