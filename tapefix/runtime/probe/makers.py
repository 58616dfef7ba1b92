"""Where variables and Keras layers are made, and whether the penalties that layers collect are ever read."""

from __future__ import annotations

import itertools
import sys
import weakref
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple

from .graph import tick
from .patches import Patches
from .places import Place, places_of
from .program import after_import
from .stacks import Stack, capture

_LAYER_MODULES = (
    "keras.src.layers.layer",
    "keras.src.engine.base_layer",
    "keras.engine.base_layer",
    "tf_keras.src.engine.base_layer",
)
_MADE, _SERIAL = "_tapefix_made", "_tapefix_serial"
_serials = itertools.count(1)


class Made(NamedTuple):
    """Where and when a variable was made."""

    stack: Stack
    time: int


def serial(handle: Any) -> int:
    """A number for a variable that no other will ever have."""
    if not hasattr(handle, _SERIAL):
        setattr(handle, _SERIAL, next(_serials))
    return int(getattr(handle, _SERIAL))


def share_serial(copy: Any, original: Any) -> None:
    """Give one variable the number of another."""
    setattr(copy, _SERIAL, serial(original))


class Makers:
    """Hooks that cost nothing once a model is built."""

    def __init__(self) -> None:
        self.losses_read = False
        self._layers: weakref.WeakKeyDictionary[Any, Stack] = weakref.WeakKeyDictionary()
        self._penalties: weakref.WeakKeyDictionary[Any, Stack] = weakref.WeakKeyDictionary()

    def install(self, patches: Patches, *, wait: bool) -> None:
        """Hook into TensorFlow and Keras; with `wait`, also into a Keras that is imported later."""
        patches.wrap("ops.resource_variable_ops:_variable_handle_from_shape_and_dtype", self._around_handle)
        for name in _LAYER_MODULES:
            if hasattr(sys.modules.get(name), "Layer"):
                self._hook_layers(patches, name)
            elif wait and name not in sys.modules:
                after_import(name, partial(self._hook_layers, patches, name))

    @staticmethod
    def of(handle: Any) -> Made | None:
        """The making of a variable, if it was seen."""
        return getattr(handle, _MADE, None)

    def layer_of(self, stack: Stack) -> Place | None:
        """Where the user made the library's layer whose own code a stack is in."""
        layer = stack.owner() if stack.owner and stack.in_layer else None
        return None if layer is None else self._made(layer)

    def penalties(self, sources: list[Any], handle_of: Callable[[Any], Any]) -> list[Place]:
        """Where the layers that own some sources were given a regularizer, or call `add_loss`."""
        handles = {id(handle_of(each)) for each in sources} - {id(None)}
        found = []
        for layer in {*self._layers, *self._penalties}:
            own = [
                each for each in vars(layer).get("_trainable_variables", ()) if id(handle_of(each)) in handles
            ]
            if any(getattr(each, "regularizer", None) for each in own):
                found.append(self._made(layer))
            elif layer in self._penalties:
                weights = layer.trainable_weights
                if not weights or any(id(handle_of(each)) in handles for each in weights):
                    added = self._penalties[layer]
                    by_library = added.in_layer or getattr(layer, "_callable_losses", None)
                    found.append(self._made(layer) if by_library else next(iter(places_of(added)), None))
        return sorted(filter(None, found), key=lambda place: (place["path"], place["start"]))

    def _made(self, layer: Any) -> Place | None:
        return next(iter(places_of(self._layers.get(layer, Stack()))), None)

    def _hook_layers(self, patches: Patches, module: str) -> None:
        layer = sys.modules[module].Layer
        losses = vars(layer)["losses"]

        def read_losses(instance: Any) -> Any:
            self.losses_read = True
            return losses.fget(instance)

        vars(read_losses)["autograph_info__"] = None
        patches.wrap_attribute(layer, "__init__", partial(self._noting, self._layers))
        patches.wrap_attribute(layer, "add_loss", partial(self._noting, self._penalties))
        patches.replace(layer, "losses", losses.getter(read_losses))

    def _noting(self, table: Any, original: Any, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(layer, Hashable) and layer not in table:
            table[layer] = capture(sys._getframe(2))
        return original(layer, *args, **kwargs)

    def _around_handle(self, original: Any, /, *args: Any, **kwargs: Any) -> Any:
        handle = original(*args, **kwargs)
        setattr(handle, _MADE, Made(capture(sys._getframe(2)), tick()))
        return handle
