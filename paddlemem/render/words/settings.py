"""The lines that make each change: a suite's own setting where it has one, and otherwise Python."""

import re

from paddlemem.analysis.findings import Change, Fit
from paddlemem.core.suites import SETTINGS

_AMP_STEP = """\
with paddle.amp.auto_cast(level="{level}"):
    loss = ...
scaler.scale(loss).backward()
scaler.step(optimizer)
scaler.update()"""
_PYTHON = {
    "batch": "batch_size = {count}",
    "amp_o1": "scaler = paddle.amp.GradScaler()\n" + _AMP_STEP.format(level="O1"),
    "amp_o2": '{model}, optimizer = paddle.amp.decorate({model}, optimizer, level="O2")\n'
    "scaler = paddle.amp.GradScaler()\n" + _AMP_STEP.format(level="O2"),
    "no_grad": "with paddle.no_grad():",
    "optimizer": "optimizer = paddle.optimizer.{name}(learning_rate=0.01, parameters={model}.parameters())",
    "workers": "paddle.io.DataLoader(..., num_workers={count})",
}
_ACCUMULATION = """
(loss / {accumulation}).backward()
if (step + 1) % {accumulation} == 0:
    optimizer.step()
    optimizer.clear_grad()"""
_RECOMPUTE = """\
from functools import partial
from paddle.distributed.fleet.utils import recompute
for name, layer in {model}.named_sublayers():
    if name in {names!a}:
        layer.forward = partial(recompute, layer.forward, use_reentrant=False)"""


def accumulates(change: Change, fit: Fit) -> bool:
    """Not where the suite has no setting for that, or the program is static."""
    setting = SETTINGS.get(fit.suite or "", {}).get("batch")
    return change.accumulation > 1 and ("{accumulation}" in setting if setting else not fit.is_static)


def lines_for(change: Change, fit: Fit) -> str:
    model = "model.network" if fit.suite == "hapi" else _variable(fit.model or "Model")
    if change.kind == "recompute":
        return _recomputing(change.names, fit.model, model)
    lines = SETTINGS.get(fit.suite or "", {}).get(change.kind)
    if lines is None:
        lines = _PYTHON[change.kind] + _ACCUMULATION * (change.kind == "batch" and accumulates(change, fit))
    if fit.is_static and change.kind == "optimizer":
        lines = "paddle.optimizer.{name}(learning_rate=0.01).minimize(loss)"
    return lines.format(
        count=change.count, accumulation=change.accumulation, model=model, name="".join(change.names[:1])
    )


def _variable(root: str) -> str:
    """A model that is in no variable is named after its class, and the user must put it in."""
    return root if root.isidentifier() and not root[0].isupper() else "your_" + re.sub(r"\W", "_", root)


def _recomputing(layers: tuple[str, ...], only_model: str | None, variable: str) -> str:
    if only_model:
        numbered = (name.removeprefix(f"{only_model}.") for name in layers)
        names = [bare if bare[0].isdigit() else name for name, bare in zip(layers, numbered, strict=True)]
        return _RECOMPUTE.format(model=variable, names=names)
    by_model: dict[str, list[str]] = {}
    for root, _, name in (name.partition(".") for name in layers):
        by_model.setdefault(_variable(root), []).append(name)
    return "\n".join(dict.fromkeys(_RECOMPUTE.format(model=root, names=names) for root, names in by_model.items()))
