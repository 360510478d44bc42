"""What to do first about a finding. docs/alerts.md says more."""

from spanwatch.finding import Cause, Finding

INSPECT = "Inspect {} for cracks, failed connections and impact. Ask about works or new loads."
STRUCK = "Look for impact or earthquake damage to the deck, piers and bearings."
CHECK_SENSOR = "Check the sensor's power, cable, mounting and clock with `spanwatch check`."
FIRST_STEPS = {
    Cause.DAMAGE: INSPECT.format("that place and its neighbours"),
    Cause.SUPPORT_DAMAGE: "Inspect that support's bearings and joints, and its foundation for scour.",
    Cause.UNIFORM_LOSS: "Rule out added mass (surfacing, ballast, snow) and heat, then inspect the whole.",
    Cause.ADDED_MASS: "Look for a queue, works, snow or great heat. If there is none, inspect the whole.",
    Cause.STIFFENING: "Unless there is frost, inspect the bearings and joints for anything that locks them.",
    Cause.UNEXPLAINED: "Inspect soon. If all is sound, add this period to the baseline with --extend.",
    Cause.STRONG_MOTION: STRUCK,
    Cause.AFTER_MOTION: STRUCK,
    Cause.VIBRATION: "Find what shakes it: a crowd, wind or a train. Limit the numbers or the speed.",
    Cause.CABLE_FORCE: "Inspect the cable, its anchorages and its damper, and check its neighbours.",
    Cause.CABLE_UNMEASURED: "Unless the air is still, see that the cable is taut and its sensor still on it.",
    Cause.MOVEMENT: "Survey that place for settlement, scour or slip. Check the sensor and the thermometer.",
    Cause.SEIZED: "Inspect the bearing and the joint for what locks them, and the sensor's mounting.",
    Cause.BEYOND_LIMIT: "Take the step that was planned for this limit, and confirm the reading on site.",
    Cause.SENSOR_FAULT: CHECK_SENSOR,
    Cause.SENSOR_DEAD: CHECK_SENSOR,
    Cause.SENSOR_RENAMED: "If it is another device, run `spanwatch baseline --extend --relearn` on it.",
    Cause.SENSORS_CHANGED: "After some hours, run `spanwatch baseline --extend` and `spanwatch train`.",
    Cause.NO_DATA: "Run `spanwatch check` on power and network. After a flood or impact, go and look.",
    Cause.MODES_LOST: "Run `spanwatch check`. If the sensors are sound, inspect the structure now.",
    Cause.NO_VERDICT: "Damage may go unseen. Mend the cause, or inspect more often while it lasts.",
    Cause.SPARE_IN_USE: "Put the file back, from a backup or from the folder `spare` beside it.",
    Cause.ONLY_IN_MEMORY: "Put the file back from a backup, or make a new one, before the daemon restarts.",
    Cause.MODEL_UNUSABLE: "Put the file back, undo the change to the config, or run `spanwatch train`.",
    Cause.BASELINE_UNUSABLE: "Put the file back, undo the change to the config, or learn a new baseline.",
    Cause.ANALYSIS_FAILED: "Read the daemon's log for the cause.",
    Cause.SAMPLES_LOST: "Check the broker's persistence and queue limit. Nothing is known of that period.",
    Cause.DISK_FULL: "Free space on the disk of state_dir, or raise retention.disk_gb_per_structure.",
    Cause.RETENTION_SHORT: "Raise retention.disk_gb_per_structure, or send longer packets.",
    Cause.STORE_DAMAGED: "Read the open alerts with `spanwatch alerts`, and check the disk.",
    Cause.STORE_OUTAGE: "Check that the disk of state_dir is mounted, has room and can be written.",
    Cause.STRUCTURE_REMOVED: (
        "If it was renamed, undo that, or give its folder in state_dir the new name to keep its baseline. "
        "Then, or if it was retired, close this alert and its own."
    ),
    Cause.NOT_ANALYSED: "Run the daemon without --structure or --shard, or give each part its own state_dir.",
    Cause.RECIPIENT_FAILING: "Read the open alerts, and try the URL with `spanwatch check --notify`.",
    Cause.RECIPIENT_REMOVED: "Read those alerts with `spanwatch alerts --all`, and pass them on.",
    Cause.INFLUXDB_FAILING: "Run `spanwatch check` for the cause. Use the status page, not the dashboards.",
    Cause.POINTS_LOST: "Read the daemon's log for the cause. `spanwatch report` still covers that period.",
}


def what_to_check(finding: Finding) -> str:
    if finding.cause == Cause.DAMAGE and not finding.loss:
        return INSPECT.format("the deck and its bearings")
    return FIRST_STEPS[finding.cause]
