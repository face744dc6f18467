"""Tensors that keep their autograd graph."""

from paddlemem.core.i18n import N_
from paddlemem.core.leak_kinds.kind import LeakKind

GRAPH = LeakKind(
    name="graph",
    advice=N_(
        "Each tensor keeps its autograd graph. Store float(x) or x.detach(), and evaluate under paddle.no_grad()."
    ),
    advice_for_one_value=N_(
        "It is built on its own last value, so it keeps every step's graph. Add float(loss), or detach() a state."
    ),
    is_native=True,
    library="paddle/",
)
