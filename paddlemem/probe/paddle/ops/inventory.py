"""Names a model's layers, and finds which blocks of memory are parameters, gradients, optimizer state or input."""

import contextlib
import sys
import weakref
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from paddlemem.core.run.records import BlockLabel
from paddlemem.core.run.user_code import UserCode
from paddlemem.core.run.written_names import computed_among
from paddlemem.core.unpatched import time
from paddlemem.heap import frames
from paddlemem.heap.classes import facts_of, instance_dict, module_file
from paddlemem.heap.paddle_objects import Tensors

# A layer that is built anew for each call is never found in a variable.
_MOST_SEARCHES = 8
_INPUT_DEPTH = 3
_INPUT_ITEMS = 64


class Labelled(NamedTuple):
    at_ns: int
    address: int
    size_bytes: int
    place: str  # "cpu", or a device like "gpu:0"
    label: BlockLabel
    layer: str | None


class Inventory:
    """Keeps only weak references and addresses."""

    def __init__(self, paddle: Any, code: UserCode, optimizers: "weakref.WeakValueDictionary[int, Any]") -> None:
        self.labels: list[Labelled] = []
        self.batch: int | None = None
        self.has_other_inputs = False
        self.called_models: set[str] = set()  # those with parameters
        self._classes: dict[type, None] = {}  # of the layers
        self._sublayer_names: set[str] = set()
        self._paddle, self._code, self._optimizers = paddle, code, optimizers
        self._tensors = Tensors()
        self._paths: dict[int, tuple[weakref.ref[Any], str]] = {}
        self._with_parameters: set[str] = set()
        self._names_within: dict[tuple[str, int], str] = {}  # one activation layer is often in many blocks
        self._frozen: set[int] = set()  # addresses
        self._searches = 0
        self._has_inputs = False

    def path_of(self, layer: object, parent: str | None) -> str:
        if parent is None and self._known_path(layer) is None:
            self.take_variables(layer)
        if parent and (name := self._names_within.get((parent, id(layer)))) and self._known_path(layer):
            return f"{parent}.{name}"
        return self._known_path(layer) or ".".join(filter(None, [parent, type(layer).__name__]))

    def model_called(self, path: str, inputs: object) -> None:
        if (root := path.partition(".")[0]) in self._with_parameters:
            self.called_models.add(root)
            self.take_inputs(inputs)

    def take_inputs(self, inputs: object) -> None:
        """The batch is the first dimension of the first model's inputs, if they agree on it. A mask may not."""
        tensors = list(self._tensors_in(inputs, _INPUT_DEPTH))
        lengths = {length for tensor in tensors for length in self._tensors.cls.shape.__get__(tensor)[:1]}
        if self._has_inputs:
            self.has_other_inputs |= bool(lengths - {1, self.batch})
            return
        self._has_inputs, self.batch = bool(tensors), _batch_among(lengths)
        for tensor in tensors:
            self._label(tensor, "input", None, time.time_ns())

    def take_feed(self, feed: object) -> None:
        """A static program's inputs are arrays, or what a loader has made of them."""
        feed = feed[0] if type(feed) is list and feed else feed
        values = list(feed.values()) if type(feed) is dict and not self._has_inputs else []
        shapes = [each.shape for each in values if type(each).__module__.startswith(("numpy", "paddle"))]
        if lengths := {length for shape in shapes for length in (shape() if callable(shape) else shape)[:1]}:
            self._has_inputs, self.batch = True, _batch_among(lengths)

    def trained_share(self) -> float:
        sizes = {each.address: each.size_bytes for each in self.labels if each.label == "parameters"}
        return 1 - sum(sizes.get(address, 0) for address in self._frozen) / max(sum(sizes.values()), 1)

    def computed_names(self) -> tuple[str, ...]:
        lineages = [facts_of(cls, None).lineage for cls in self._classes]
        modules = dict.fromkeys(module for lineage in lineages for module, _ in lineage)
        names = {*self._sublayer_names, *(lineage[0][1] for lineage in lineages)}
        return computed_among(names, map(module_file, modules), self._code)

    def optimizer_name(self) -> str | None:
        classes = (cls for optimizer in list(self._optimizers.values()) for cls in type(optimizer).__mro__)
        return next((cls.__name__ for cls in classes if cls.__module__.startswith("paddle.optimizer.")), None)

    def take_variables(self, *called: object) -> None:
        """Finds the models and names each after its variable. A layer that is called may be only a part of one."""
        self._searches += 1
        if self._searches > _MOST_SEARCHES:
            return
        known = len(self._with_parameters)
        named = [*self._layer_variables(), *(("self", layer) for layer in called)]
        firsts = {id(layer): (name, layer) for name, layer in reversed(named) if self._known_path(layer) is None}
        models = [(name, list(_layers_in(layer))) for name, layer in firsts.values()]
        for name, layers in sorted(models, key=lambda model: -len(model[1])):
            if self._known_path(layers[0][1]) is None:
                self._name(type(layers[0][1]).__name__ if name == "self" else name, layers)
        if len(self._with_parameters) > known:
            self.take_models()

    def take_models(self) -> None:
        """Labels all that is known of, as it is now."""
        now_ns, layers_by_parameter = time.time_ns(), dict[str, str]()
        for reference, path in list(self._paths.values()):
            attributes = instance_dict(reference())
            for tensor in self._tensors_in([attributes.get("_parameters"), attributes.get("_buffers")], 2, None):
                if layers_by_parameter.setdefault(tensor.name, path) == path:
                    self._label_parameter(tensor, path, now_ns)
        for optimizer in list(self._optimizers.values()):
            attributes = instance_dict(optimizer)
            for tensor in self._tensors_in(attributes.get("_parameter_list"), 3, None):
                if tensor.name not in layers_by_parameter:
                    self._label_parameter(tensor, None, now_ns)
            for state in (*attributes.get("_accumulators", {}).values(), attributes.get("_master_weights") or {}):
                for name, tensor in state.items():
                    layer = layers_by_parameter.get(name.partition("_fp32_master")[0])
                    self._label(tensor, "optimizer", layer, now_ns)

    def take_program(self, program: Any) -> None:
        """A static program's variables are in the scope. Optimizers name their state after its parameter."""
        program = program or self._paddle.static.default_main_program()
        if not hasattr(program, "list_vars"):
            return
        now_ns, scope = time.time_ns(), self._paddle.static.global_scope()
        parameters = {parameter.name for parameter in program.global_block().all_parameters()}
        prefixes = tuple(f"{name}_" for name in parameters)
        for name in {variable.name for variable in program.list_vars() if variable.persistable and _is_named(variable)}:
            if (name in parameters or name.startswith(prefixes)) and (variable := scope.find_var(name)):
                tensor = variable.get_tensor()
                if tensor._is_initialized():
                    size_bytes = tensor._numel() * self._paddle.base.core.size_of_dtype(tensor._dtype())
                    label: BlockLabel = "parameters" if name in parameters else "optimizer"
                    place = place_name(str(tensor._place()))
                    self.labels.append(Labelled(now_ns, tensor._ptr(), size_bytes, place, label, None))

    def _known_path(self, layer: object) -> str | None:
        reference, path = self._paths.get(id(layer), (None, None))
        return path if reference and reference() is layer else None

    def _name(self, root: str, layers: list[tuple[str, Any]]) -> None:
        taken = {path for reference, path in self._paths.values() if reference() is not None}
        root = next(name for name in (root, *(f"{root}#{n}" for n in range(2, len(taken) + 3))) if name not in taken)
        for path, layer in layers:
            if self._known_path(layer) is None:
                self._paths[id(layer)] = (weakref.ref(layer), root + path)
            if instance_dict(layer).get("_parameters"):
                self._with_parameters.add(root)
            self._classes[type(layer)] = None
            for name, child in (instance_dict(layer).get("_sub_layers") or {}).items():
                self._sublayer_names.update(str(name).split("."))
                if not any(map(instance_dict(child).get, ("_parameters", "_sub_layers"))):
                    self._names_within.setdefault((root + path, id(child)), name)

    def _layer_variables(self) -> Iterator[tuple[str, Any]]:
        stack = frames.stack_of(sys._getframe(1))
        scopes = [frame.f_globals for frame in stack if self._code.has(frame.f_code.co_filename)]
        for scope in [*scopes, *(variables for _, variables in frames.variables_of(stack))]:
            for name, value in list(scope.items()):
                # IPython keeps results under names like _ and _7.
                if issubclass(type(value), self._paddle.nn.Layer) and name.strip("_0123456789"):
                    yield name, value
                elif issubclass(type(value), self._paddle.optimizer.Optimizer):
                    self._optimizers[id(value)] = value

    def _tensors_in(self, value: Any, depth: int, most: int | None = _INPUT_ITEMS) -> Iterator[Any]:
        kind = type(value)
        if issubclass(kind, self._tensors.cls):
            yield value
        elif depth and issubclass(kind, dict | list | tuple):
            items: Iterable[Any] = dict.values(value) if issubclass(kind, dict) else value
            for item in list(items)[:most]:
                yield from self._tensors_in(item, depth - 1, most)

    def _label_parameter(self, parameter: Any, layer: str | None, at_ns: int) -> None:
        known = len(self.labels)
        self._label(parameter, "parameters", layer, at_ns)
        self._frozen.update(each.address for each in self.labels[known:] if not self._tensors.is_trained(parameter))
        for gradient in (self._tensors.gradient(parameter), instance_dict(parameter).get("main_grad")):
            self._label(gradient, "gradients", layer, at_ns)

    def _label(self, tensor: Any, label: BlockLabel, layer: str | None, at_ns: int) -> None:
        storage = self._tensors.storage(tensor) if issubclass(type(tensor), self._tensors.cls) else None
        if storage is None:
            return
        # A slice of a whole dataset does not grow with the batch.
        if storage.place != "shm" and (label != "input" or storage.size_bytes <= 2 * storage.visible_bytes + 512):
            place = "cpu" if storage.place == "host" else storage.place
            self.labels.append(Labelled(at_ns, storage.address, storage.size_bytes, place, label, layer))


def place_name(described: str) -> str:
    """From "Place(gpu:0)". Pinned memory is host memory."""
    name = described.partition("(")[2].rstrip(")")
    return name if ":" in name else "cpu"


def _batch_among(lengths: set[int]) -> int | None:
    return max(lengths) if lengths and len(lengths - {1}) <= 1 else None


def _layers_in(model: Any) -> Iterator[tuple[str, Any]]:
    """As `named_sublayers`, which a model may replace. The model itself comes first."""
    seen, found = {id(model)}, [("", model)]
    for path, layer in found:
        yield path, layer
        for name, child in (instance_dict(layer).get("_sub_layers") or {}).items():
            if child is not None and id(child) not in seen:
                seen.add(id(child))
                found.append((f"{path}.{name}", child))


def _is_named(variable: Any) -> bool:
    with contextlib.suppress(ValueError):
        return bool(variable.name)
    return False
