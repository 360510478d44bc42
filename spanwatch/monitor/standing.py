"""The course of a change in time: what has lasted long enough to be told, and what has passed."""

import math
from dataclasses import dataclass

from spanwatch.config import Structure
from spanwatch.detection.detector import MOST_WEIGHT, RELEASE, Evidence
from spanwatch.monitor.explanation import Why

CONFIRMING = 1 / 8  # of a window: long enough for a step, such as a sensor's, to be seen as one
CONFIRMING_AFTER_STEP_S = 15
CLEAR, CLEAR_AFTER_STEP = 6, 2  # a lower score must show again in a window that shares no data with this
LASTING = 2.25  # windows for which a change without an alarm is seen before it is told: an hour by default
SETTLED = 0.6  # the novelty below which a change has gone
LONGEST_QUEUE_S = 4 * 3600
# A queue on a short span looks much like a loss in its middle. On the three-span bridge a loss fitted
# simulated queues better by up to the first χ² in whole windows, and the second while a window was filling.
QUEUE_LEAD, EARLY_QUEUE_LEAD = 1.5, 3.0


@dataclass
class Standing:
    """What the verdict carries from window to window. Times count fresh data."""

    alarmed_s: float = 0.0  # for which the score has been above the threshold
    loss_s: float = 0.0  # of that, how much longer a loss has explained it than anything else has
    changed_s: float = 0.0  # how much longer it has been changed than not, in a way that weather does not
    loaded_s: float = 0.0  # of added mass, in this alarm
    since_step_s: float | None = None
    judged: bool = False
    alarmed: bool = False  # damaged, or perhaps about to be
    damaged: bool = False
    changed: bool = False  # in a way that the weather does not explain
    warned: bool = False  # of that, where it is not damage
    passing: bool = False  # whether the running means hold a plain change that is expected to go again

    def queue_lead(self, structure: Structure) -> float:
        """The χ² by which a loss must fit better than a queue. Queues leave, and damage stays."""
        if self.loaded_s >= LONGEST_QUEUE_S:
            return -math.inf
        return EARLY_QUEUE_LEAD if self.judged and self.alarmed_s < structure.renewal_s else QUEUE_LEAD

    def advance(
        self, structure: Structure, evidence: Evidence, why: Why, fresh_s: float, steady: bool
    ) -> None:
        """A window that is not `steady` holds a step, and settles nothing new."""
        counted_s, alarm = fresh_s * steady, evidence.total > 1
        lingers = why == Why.NOTHING and self.changed and evidence.novelty > SETTLED
        self.changed = changed = lingers or why not in (Why.NOTHING, Why.WEATHER)
        self.alarmed_s = (self.alarmed_s + counted_s) * alarm
        self.loss_s = max(self.loss_s + (counted_s if why.is_loss else -counted_s), 0) * alarm
        self.loaded_s = (self.loaded_s + counted_s * (why == Why.ADDED_MASS)) * (evidence.total > RELEASE)
        lasting_s = structure.lasting_s(LASTING * structure.window_s)
        self.changed_s = min(max(self.changed_s + (counted_s if changed else -counted_s), 0), lasting_s)
        needed_s = structure.lasting_s(self._needed_s(structure, evidence, fresh_s))

        self.judged = True
        self.damaged = evidence.total > RELEASE if self.damaged else self.loss_s >= needed_s
        self.alarmed = self.damaged or alarm
        confirmed = self.changed_s >= lasting_s or (self.alarmed_s >= needed_s and not why.is_loss)
        self.warned = changed and (self.warned or confirmed)

    def is_settled(self, evidence: Evidence) -> bool:
        """Whether no alarm awaits its confirmation, and a slight move of the modes could raise none."""
        if self.damaged or (self.warned and not self.loss_s):
            return True
        return evidence.total < SETTLED and not SETTLED < evidence.novelty <= 1

    def has_passed(self, evidence: Evidence, why: Why) -> bool:
        """Whether such a change has just left the window, and so should leave the running means."""
        passed = self.passing and evidence.window_novelty < 1
        harmless = why not in (Why.NOTHING, Why.UNEXPLAINED) and not why.is_loss and not self.damaged
        self.passing = not passed and (self.passing or (harmless and evidence.window_novelty > MOST_WEIGHT))
        return passed

    def _needed_s(self, structure: Structure, evidence: Evidence, fresh_s: float) -> float:
        """For which an alarm must hold: the weaker it is, the longer."""
        if self.since_step_s is not None:
            self.since_step_s += fresh_s
        after_step = self.since_step_s is not None and self.since_step_s < structure.renewal_s
        if not self.judged:  # a recording may hold no second window
            return fresh_s
        if after_step and evidence.total > CLEAR_AFTER_STEP:
            return CONFIRMING_AFTER_STEP_S
        return (CONFIRMING + (evidence.total < CLEAR)) * structure.renewal_s
