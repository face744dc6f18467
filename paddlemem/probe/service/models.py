"""Writes down whether a service's model has run. If it has not, its requests were only health checks."""

from paddlemem.core.run.folder import Journal
from paddlemem.core.run.records import ModelFound
from paddlemem.probe import stacks
from paddlemem.probe.paddle.activity import Activity


class ModelWatch:
    def __init__(self, journal: Journal, activity: Activity) -> None:
        self._journal, self._activity = journal, activity
        self._has_run: bool | None = None

    def tick(self, has_model: bool) -> None:
        """Layers are not patched for good, so those are looked for on the stacks."""
        activity = self._activity
        if has_model and not self._has_run and activity.step_source == "request":
            has_run = activity.requests.has_seen_a_run or stacks.any_thread_is_in_paddle()
            if has_run != self._has_run:
                self._has_run = has_run
                self._journal.add(ModelFound(activity.now_s(), has_run))
