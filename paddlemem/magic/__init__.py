"""`%%paddlemem` and `%paddlemem`.

The cell magic never runs the cell. Its first line is rewritten into a call that starts recording, IPython runs the
cell as it runs any other, and an event at the cell's end stops the recording.
"""

from typing import Any

from paddlemem.magic.actions import Magics

_loaded: dict[int, Magics] = {}


def load_ipython_extension(shell: Any) -> None:
    unload_ipython_extension(shell)
    _loaded[id(shell)] = magics = Magics(shell)
    magics.load()


def unload_ipython_extension(shell: Any) -> None:
    if magics := _loaded.pop(id(shell), None):
        magics.unload()
