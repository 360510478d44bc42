"""What to do first about a finding. docs/alerts.md says more."""

from spanwatch.alerts.policy import DISK
from spanwatch.monitor.assessment import Finding

UNWATCHED = {
    DISK: "Free space on the disk of state_dir, or raise retention.disk_gb_per_structure.",
    "baseline": "Undo the change to the config, or run `spanwatch baseline` again.",
    "analysis": "Read the daemon's log for the cause.",
    "modes": "Run `spanwatch check`. If the sensors are sound, inspect the structure now.",
}
NO_SAMPLES = "Check power, network and broker with `spanwatch check`. After a flood or impact, go and look."


def what_to_check(finding: Finding) -> str:
    match finding.kind:
        case "damage" if finding.subject.startswith("support "):
            return "Inspect that support's bearings and joints, and its foundation for scour."
        case "damage":
            place = "that place and its neighbours" if finding.loss else "the deck and its bearings"
            return f"Inspect {place} for cracks, failed connections and impact. Ask about works or new loads."
        case "stiffness":
            return "Rule out added mass (surfacing, ballast, snow) and extreme heat, then inspect the whole."
        case "event":
            return "Look for impact or earthquake damage to the deck, piers and bearings."
        case "sensor":
            return "Check the sensor's power, cable, mounting and clock with `spanwatch check`."
        case "silence":
            return UNWATCHED.get(finding.subject, NO_SAMPLES)
