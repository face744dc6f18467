"""Events from Python 3.12 on, where several tools can listen at once."""

import sys
from types import CodeType
from typing import Any

from paddlemem.core.run.user_code import OWN_FOLDER
from paddlemem.probe.watch.events import Listener

# The others are set aside for debuggers, coverage, profilers and optimizers.
_FREE_TOOLS = (4, 3)
_monitoring: Any = getattr(sys, "monitoring", None)


class MonitoringEvents:
    def __init__(self, listener: Listener) -> None:
        self._listener = listener
        self._tool: int | None = None
        events = _monitoring.events
        self._callbacks = {
            events.PY_START: self._running,
            events.PY_RESUME: self._running,
            events.LINE: self._running,
            events.PY_RETURN: self._returning,
            events.PY_YIELD: self._returning,
            events.PY_UNWIND: self._unwinding,
        }

    def start(self) -> bool:
        self._tool = tool = next((tool for tool in _FREE_TOOLS if _monitoring.get_tool(tool) is None), None)
        if tool is not None:
            _monitoring.use_tool_id(tool, "paddlemem")
            for event, callback in self._callbacks.items():
                _monitoring.register_callback(tool, event, callback)
            _monitoring.set_events(tool, sum(self._callbacks))
        return tool is not None

    def stop(self) -> None:
        tool, self._tool = self._tool, None
        if tool is not None:
            _monitoring.set_events(tool, 0)
            for event in self._callbacks:
                _monitoring.register_callback(tool, event, None)
            _monitoring.free_tool_id(tool)

    def is_taken(self) -> bool:
        return False

    def enter_thread(self) -> None:
        """Events are by code here, so no thread was left. Those of paddlemem's own code are switched off."""

    def _running(self, code: CodeType, _: int) -> object:
        if code.co_filename.startswith(OWN_FOLDER):
            return _monitoring.DISABLE
        self._listener(sys._getframe(1), False)
        return None

    def _returning(self, code: CodeType, _offset: int, _value: object) -> object:
        # A hook returns into the middle of a line of the user's.
        if code.co_filename.startswith(OWN_FOLDER) and code.co_name != "paddlemem_hook":
            return _monitoring.DISABLE
        self._listener(sys._getframe(1), True)
        return None

    def _unwinding(self, _code: CodeType, _offset: int, _error: object) -> None:
        self._listener(sys._getframe(1), True)
