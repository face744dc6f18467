"""Where a run can be shown: a notebook's output area, or a text stream."""

import html
import sys
import uuid
from typing import TYPE_CHECKING, Any, Protocol

from paddlemem.probe.patches import Patches
from paddlemem.render.rendered import Rendered, framed

if TYPE_CHECKING:
    from paddlemem.session.live.widget import TimelineWidget

_WIDGET_TYPE = "application/vnd.jupyter.widget-view+json"
# Where the widget cannot be drawn, as in a reopened notebook, Jupyter puts an error in its place. This hides it.
_HIDE_FAILED_WIDGET = (
    "<style>:is(.jp-OutputArea-child,.output_area):has(.{name})+:is(.jp-OutputArea-child,.output_area)"
    ":not(:has(.pm-plot,.pm-summary)){{display:none!important}}</style>"
)


class Screen(Protocol):
    def open(self, placeholder: str) -> None: ...
    def update(self, rendered: Rendered) -> None: ...
    def show_last(self, rendered: Rendered) -> None: ...
    def close(self) -> None: ...


def current_shell() -> Any:
    """The running IPython shell, if any. Never imports IPython for the user."""
    get_ipython = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return get_ipython() if get_ipython else None


def choose_screen(view: str, started_unix_s: float | None = None) -> Screen:
    """The start is given for a run that goes on."""
    shell = current_shell()
    if view != "text" and hasattr(shell, "kernel"):
        return NotebookScreen(shell.display_pub, view, started_unix_s)
    return TextScreen(sys.stdout if shell else sys.stderr)


class TextScreen:
    """Says when growth is first seen and when it becomes a leak, then gives the result."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream
        self._untold = {"growing", "leak"}
        self._alerts: set[str] = set()

    def open(self, placeholder: str) -> None:
        pass

    def update(self, rendered: Rendered) -> None:
        if rendered.verdict in self._untold:
            self._untold.remove(rendered.verdict)
            write_text(self._stream, f"paddlemem: {rendered.headline}")
        for alert in set(rendered.alerts) - self._alerts:
            self._alerts.add(alert)
            write_text(self._stream, f"paddlemem: {alert}")

    def show_last(self, rendered: Rendered) -> None:
        write_text(self._stream, f"\n{rendered.text}")

    def close(self) -> None:
        pass


class NotebookScreen:
    """Three outputs: answer and image, widget, folds. A busy kernel cannot ask which ones the browser can show."""

    def __init__(self, publisher: Any, view: str, started_unix_s: float | None) -> None:
        self._publisher, self._view, self._started_unix_s = publisher, view, started_unix_s
        self._name = f"pm-{uuid.uuid4().hex}"
        self._widget: TimelineWidget | None = None
        self._is_on_page = False
        self._patches = Patches()

    def open(self, placeholder: str) -> None:
        self._open(Rendered(False, "", "", html.escape(placeholder), "", "", placeholder))
        self._patches.replace(self._publisher, "clear_output", self._noticing_clear)

    def update(self, rendered: Rendered) -> None:
        """Shows nothing once the user's code has cleared the output, as it may do on every step."""
        if self._widget:
            self._widget.figure = rendered.figure_json
        if self._is_on_page:
            self._publish(rendered, update=True)

    def show_last(self, rendered: Rendered) -> None:
        self.update(rendered)
        if not self._is_on_page:
            self._open(rendered)
        if self._widget:
            self._widget.steps = rendered.steps_json
        self.close()

    def close(self) -> None:
        self._patches.undo()
        if self._widget:
            self._widget.library = ""

    def _open(self, rendered: Rendered) -> None:
        if self._view != "static" and self._widget is None:
            self._widget = _new_widget(self._name, rendered.figure_json)
        self._publish(rendered, update=False)
        self._is_on_page = True

    def _noticing_clear(self, clear_output: Any) -> Any:
        def paddlemem_hook(*args: Any, **kwargs: Any) -> Any:
            self._is_on_page = False
            return clear_output(*args, **kwargs)

        return paddlemem_hook

    def _publish(self, rendered: Rendered, update: bool) -> None:
        head = framed(rendered.head_html, self._name)
        if self._widget and self._view == "auto":
            head += _HIDE_FAILED_WIDGET.format(name=self._name)
        self._send({"text/html": head, "text/plain": rendered.text}, "head", rendered, update)
        if self._widget and not update:
            reference = {"version_major": 2, "version_minor": 0, "model_id": self._widget.model_id}
            self._publisher.publish({_WIDGET_TYPE: reference, "text/plain": ""})
        self._send({"text/html": framed(rendered.foot_html, "pm-foot"), "text/plain": ""}, "foot", rendered, update)

    def _send(self, data: dict[str, str], part: str, rendered: Rendered, update: bool) -> None:
        # By this the JupyterLab extension finds a view that the kernel could not finish.
        metadata = {} if rendered.is_final else {"paddlemem": {"part": part, "started_unix_s": self._started_unix_s}}
        self._publisher.publish(data, metadata, transient={"display_id": f"{self._name}-{part}"}, update=update)


def write_text(stream: Any, text: str) -> None:
    """Prints even where the stream's encoding lacks a character."""
    encoding = getattr(stream, "encoding", None) or "utf-8"
    print(text.encode(encoding, errors="replace").decode(encoding), file=stream, flush=True)


def _new_widget(name: str, figure_json: str) -> "TimelineWidget | None":
    try:
        from paddlemem.session.live.widget import TimelineWidget

        return TimelineWidget(name, figure_json)
    except Exception:  # noqa: BLE001 - widget packages of versions that clash raise anything, and the image still works
        return None
