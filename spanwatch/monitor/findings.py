"""What has been found, in words and with its level."""

from collections.abc import Iterable, Sequence

from spanwatch.config import Structure
from spanwatch.modal.results import Fault
from spanwatch.models.classes import CLASSES, is_uncertain
from spanwatch.models.scan import Explanation
from spanwatch.monitor.assessment import Advice, Cause, Finding, Level, Loss
from spanwatch.samples import Array
from spanwatch.sensors.suspicion import INFERRED
from spanwatch.structures.model import SiteKind
from spanwatch.wording import duration

LOSS_PER_FALL = 15  # with no estimate of the loss: about what a fall in frequency means, for a short stretch
LEAST_LOSS = 0.01

MODES_LOST = Finding(
    Cause.MODES_LOST,
    "modes",
    "critical",
    "data arrives, but most of the modes are lost: the sensors have failed, or the structure has",
)


def no_verdict(seconds: float, reason: str | None) -> Finding:
    return Finding(Cause.NO_VERDICT, "verdict", "warning", f"no verdict for {duration(seconds)}: {reason}")


def local_damage(
    structure: Structure, zones: dict[str, Loss], elsewhere: Explanation | None, fall: float
) -> list[Finding]:
    """The worst first. `fall` is that of the frequency which has fallen most."""
    findings = [
        Finding(
            Cause.DAMAGE,
            name,
            _level(structure, zone.loss),
            f"{name} has lost {zone.loss:.0%} of its stiffness ({zone.low:.0%} to {zone.high:.0%})",
            zone.loss,
        )
        for name, zone in sorted(zones.items(), key=lambda item: -item[1].loss)
        if zone.low > LEAST_LOSS
    ]
    if findings:
        return findings
    level = _level(structure, LOSS_PER_FALL * abs(fall))
    if elsewhere is None:
        summary = (
            f"the modes have changed as no weather or sensor fault explains, one frequency by {-fall:+.1%}"
        )
        return [Finding(Cause.DAMAGE, "", level, summary)]
    site, loss = elsewhere.site, elsewhere.severity
    if site.kind == SiteKind.DECK:
        summary = (
            f"the deck has lost about {loss:.0%} of its stiffness from {site.from_m:.1f} to {site.to_m:.1f} m"
        )
        return [Finding(Cause.DAMAGE, "", _level(structure, loss), summary, loss)]
    if site.kind == SiteKind.MEMBER:
        summary = f"{site.name} has lost about {loss:.0%} of its stiffness"
        return [Finding(Cause.DAMAGE, "", _level(structure, loss), summary, loss)]
    cause = (
        "has softened, as by scour or a failed bearing"
        if site.kind == SiteKind.SOFTENED_SUPPORT
        else "has seized"
    )
    return [Finding(Cause.SUPPORT_DAMAGE, site.name, level, f"{site.name}, at {site.x_m:g} m, {cause}")]


def uniform_damage(structure: Structure, loss: float, fall: float) -> Finding:
    """`fall` is the one that all frequencies share."""
    summary = (
        f"all frequencies are {fall:.1%} below the baseline, further or sooner than the weather explains: "
        "stiffness is lost everywhere, or mass is added"
    )
    return Finding(Cause.UNIFORM_LOSS, "", _level(structure, loss), summary, max(loss, 0))


def advice(probabilities: Array | None) -> Advice | None:
    if probabilities is None:
        return None
    by_class = dict(zip(CLASSES, probabilities.tolist(), strict=True))
    return Advice(CLASSES[probabilities.argmax()], bool(is_uncertain(probabilities)), by_class)


def _level(structure: Structure, loss: float) -> Level:
    return "critical" if loss >= structure.critical_loss else "warning"


def sensor_faults(faults: Iterable[Fault], unseen: Sequence[str]) -> list[Finding]:
    """The faults that need a technician. `unseen` names the zones in which damage can no longer be sized."""
    loss = f"; damage in {', '.join(unseen)} can no longer be sized" if unseen else ""
    return [
        Finding(
            Cause.SENSOR_DEAD if fault.kind == "dead" else Cause.SENSOR_FAULT,
            fault.sensor,
            "warning",
            f"sensor {fault.sensor}: {fault.detail}{loss}",
        )
        for fault in faults
        if fault.kind in INFERRED or fault.kind == "dead"
    ]
