"""A spec with the places of its keys, so that a check can name a line."""

from dataclasses import dataclass

from advcli.spec.forms import Section
from advcli.spec.schema import Spec
from advcli.spec.tree import Node


@dataclass(frozen=True)
class Draft:
    """A resolved spec, beside what was typed for it: as values, repeated entries included, and as text."""

    spec: Spec
    typed: Spec
    root: Node

    def where(self, key: str, entry: Section | None = None, setting: str = "") -> str | None:
        """The place of a key, or of an entry in its list, or of a setting in either."""
        node = self.root.at(key)
        if entry is not None and self.root.get(key):
            node = node.items[getattr(self.typed, key).index(entry)]
        return node.at(setting).where
