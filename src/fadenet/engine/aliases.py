"""NumPy's views, for arrays whose elements never change: a write gives all of them new ones."""

import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


class ElementView(NamedTuple):
    """What a view shows of each element, and the element once that is replaced."""

    read: Callable[[Any], Any] = lambda elements: elements
    write: Callable[[Any, Any], Any] = lambda elements, new: new


class Alias(NamedTuple):
    """An array as a view of the one that owns its elements."""

    owner: Any
    places: np.ndarray  # in the flat owner. Its strides tell NumPy what else is a view of it
    facet: ElementView = ElementView()

    @classmethod
    def of(cls, array: Any) -> "Alias":
        return array.alias or cls(array, np.arange(array.size).reshape(array.shape))

    def bind(self, view: Any) -> Any:
        view.alias = self
        self.owner.views.append(weakref.ref(view))
        return view

    def _elements(self) -> Any:
        return np.take(self.owner, self.places)

    def write(self, new: Any, overwritten: Callable[[Any, Any, Any], Any]) -> None:
        """`overwritten(array, key, value)` is a copy of the array, with array[key] = value."""
        owner, elements = self.owner, self.facet.write(self._elements(), new)
        key = np.unravel_index(self.places, owner.shape) if owner.ndim else ()
        rebind(owner, overwritten(owner, key, elements))


def rebind(owner: Any, new: Any) -> None:
    """Give an array the elements of another, and bring its views up to date."""
    owner.source, owner.scope = new.source, new.scope
    for view in [view for reference in owner.views if (view := reference()) is not None]:
        rebind(view, view.alias.facet.read(view.alias._elements()))
