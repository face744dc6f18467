"""A real kernel."""

import ast
import re
from dataclasses import dataclass, field

from jupyter_client.manager import start_new_kernel


@dataclass
class Outcome:
    status: str = ""
    count: int = 0
    text: str = ""
    value: str | None = None
    traceback: str = ""
    displays: dict = field(default_factory=dict)

    @property
    def html(self):
        return "".join(data.get("text/html", "") for data in self.displays.values())

    @property
    def has_widget(self):
        return any("widget-view" in kind for data in self.displays.values() for kind in data)


class Kernel:
    def __init__(self, folder):
        self.manager, self.client = start_new_kernel(cwd=str(folder))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.stop_channels()
        self.manager.shutdown_kernel(now=True)

    def restart(self, now=True):
        self.manager.restart_kernel(now=now)
        self.client.wait_for_ready(60)

    def run(self, code, interrupt_at=None):
        outcome = Outcome()

        def take(message):
            kind, content = message["msg_type"], message["content"]
            if kind == "stream":
                outcome.text += content["text"]
                if interrupt_at and interrupt_at in content["text"]:
                    self.manager.interrupt_kernel()
            elif kind == "execute_result":
                outcome.value = content["data"]["text/plain"]
            elif kind == "error":
                outcome.traceback = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(content["traceback"]))
            elif kind == "clear_output":
                outcome.displays.clear()
            elif kind in ("display_data", "update_display_data"):
                name = content.get("transient", {}).get("display_id", len(outcome.displays))
                if kind == "display_data" or name in outcome.displays:
                    outcome.displays[name] = content["data"]

        reply = self.client.execute_interactive(code, output_hook=take, timeout=120, stop_on_error=False)["content"]
        outcome.status, outcome.count = reply["status"], reply["execution_count"]
        return outcome

    def value(self, expression):
        outcome = self.run(expression)
        assert outcome.status == "ok", outcome.traceback
        return ast.literal_eval(outcome.value)

    def last_report(self):
        return self.value("result = %paddlemem last\nresult.to_dict()")
