"""Automatic identification of the modes in a recording."""

from collections.abc import Callable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from spanwatch.errors import InputError
from spanwatch.modal import selection
from spanwatch.modal.realisation import Method, Realisation
from spanwatch.modal.results import Diagram, Fault, Identification, Mode, Rejection, describe
from spanwatch.modal.selection import Candidate
from spanwatch.modal.shapes import clock_skews
from spanwatch.modal.survey import GROUPS, Survey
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
    return identify_chunks(lambda: [values.reshape(len(values), -1)], fs, names=names, method=method)


def identify_chunks(
    chunks: Callable[[], Iterable[Array]],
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
    survey = Survey(chunks(), fs, names)
    candidates: list[Candidate] = []
    poles = [np.empty((0, 2))]
    for sums in survey.bands():
        if sums.spectrum and sums.worth_modelling and sums.sums.any():
            realisation = Realisation(sums.sums, survey.mix, sums.band, method)
            models = [realisation.poles(order) for order in selection.model_orders(realisation)]
            found = selection.recurring(realisation, models, sums.band)
            candidates += [selection.judged(candidate, sums.spectrum, survey.mix) for candidate in found]
            for model in models:
                hz = model.frequency_hz[(model.z.imag > 0) & (model.damping_ratio < 0.3)]
                hz = hz[(hz >= sums.band.own_hz[0]) & (hz < sums.band.own_hz[1])]
                poles.append(np.column_stack([hz, np.full(len(hz), len(model.z))]))
    candidates = selection.distinct(candidates)
    s, _, shapes, pulls = _stacked([c for c in candidates if not c.reason], survey)
    skews_s = clock_skews(s, shapes, np.linalg.norm(pulls, axis=0))
    candidates = selection.without_forced(candidates, skews_s)
    accepted = [c for c in candidates if not c.reason]
    modes, faults = _real_modes(accepted, survey, skews_s)
    return Identification(
        modes,
        (*survey.faults, *faults),
        tuple(Rejection(c.frequency_hz, c.damping_ratio, c.reason) for c in candidates if c.reason),
        _diagram(survey, np.concatenate(poles), accepted),
    )


def _stacked(candidates: list[Candidate], survey: Survey) -> tuple[Array, Array, Array, Array]:
    """Poles, their pulls, shapes and their pulls, laid out as in `Estimates`."""
    count, channels = len(candidates), int(survey.used.sum())
    return (
        np.array([c.s for c in candidates]),
        np.reshape([c.s_pull for c in candidates], (count, GROUPS)).T,
        np.reshape([c.shape for c in candidates], (count, channels)),
        np.reshape([c.shape_pull for c in candidates], (count, GROUPS, channels)).transpose(1, 0, 2),
    )


def _real_modes(
    accepted: list[Candidate], survey: Survey, skews: Array
) -> tuple[tuple[Mode, ...], list[Fault]]:
    """The modes in the recording's own channels and units, and the faults that only their shapes reveal."""
    if not accepted:
        return (), []
    s, s_pull, shapes, pulls = _stacked(accepted, survey)
    shape_sd = np.linalg.norm(pulls, axis=0)
    names = np.array(survey.names)[survey.used].tolist()
    faults = [
        Fault(names[i], "skew", f"its clock is off by {1000 * skews[i]:+.1f} ms, which was corrected")
        for i in np.flatnonzero(skews)
    ] + [
        Fault(names[i], "no modes", "it shows none of the modes: it may be loose, dead or on a support")
        for i in np.flatnonzero((np.abs(shapes) < 3 * shape_sd).all(axis=0))
    ]
    restore = np.eye(len(survey.used))[survey.used]
    correction = survey.scale * np.exp(np.outer(s, skews))
    return describe(s, s_pull, (shapes * correction) @ restore, (pulls * correction) @ restore), faults


def _diagram(survey: Survey, poles: Array, accepted: list[Candidate]) -> Diagram:
    """`poles` holds frequencies and orders. Each band gives the spectrum down to where the next takes over."""
    members = np.concatenate([np.empty((0, 2)), *(c.members for c in accepted)])
    others = poles[~np.isin(poles[:, 0], members[:, 0])]
    labels = np.repeat(np.arange(len(accepted)), [len(c.members) for c in accepted])
    hz, power = np.empty(0), np.empty(0)
    for sums in survey.bands():
        if spectrum := sums.spectrum:
            unmix = survey.scale[:, None] * np.linalg.pinv(survey.mix)
            total = np.einsum("ij,fji->f", unmix.T @ unmix, spectrum.density).real
            top = sums.band.own_hz[1] if sums.band.level else np.inf
            own = (spectrum.hz > 0) & (spectrum.hz < top)
            hz, power = np.append(spectrum.hz[own], hz[hz >= top]), np.append(total[own], power[hz >= top])
    pole_hz, order = np.concatenate([members, others]).T
    return Diagram(pole_hz, order.astype(int), np.append(labels, np.full(len(others), -1)), hz, power)
