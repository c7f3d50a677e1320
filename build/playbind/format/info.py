"""What linking needs to know of a document. It is light to import, so a cached build loads no parser."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

from playbind.base.vocabulary import DEFAULT_KIND, DEFAULT_LAYER, ENTRY_FOLDERS, Kind, Layer
from playbind.format.front_matter.data import FrontMatter


@dataclass(frozen=True, kw_only=True)
class DocumentInfo(ABC):
    """A `Document` has this and its text. An entry of the workspace's index has this alone."""

    id: str
    source: str  # the path from the root, in NFC
    hash: str
    front_matter: FrontMatter
    name: str = ""  # on an entry point
    scope: str = ""  # the folder of code whose team owns it

    @property
    @abstractmethod
    def sections(self) -> Mapping[str, range]:
        """Each slug, with the indexes of the blocks of its section and subsections."""

    @property
    @abstractmethod
    def linked_sources(self) -> tuple[str, ...]:
        """The paths from the root that its links lead to, sorted."""

    @cached_property
    def kind(self) -> Kind:
        kind: Kind = self.front_matter.values.get("kind", DEFAULT_KIND)
        return kind

    @cached_property
    def package(self) -> str:
        """The package that it was copied from, if it is not the project's own."""
        name, colon, _ = self.id.partition(":")
        return name if colon and f"/.packages/{name}/" in self.source else ""

    @property
    def layer(self) -> Layer:
        layer: Layer = self.front_matter.values.get("layer", DEFAULT_LAYER)
        return layer

    @cached_property
    def is_entry(self) -> bool:
        return self.kind in ENTRY_FOLDERS

    @property
    def description(self) -> str:
        return str(self.front_matter.values.get("description", "")).strip()

    @cached_property
    def always(self) -> bool:
        """Whether it comes without being required. `applies_to` and `send_when` then say when."""
        return self.front_matter.values.get("always") is True

    @property
    def send_when(self) -> Mapping[str, Sequence[str]]:
        triggers: Mapping[str, Sequence[str]] = self.front_matter.values.get("send_when", {})
        return triggers

    @property
    def in_every_call(self) -> bool:
        return self.always and not self.applies_to and not self.send_when

    @property
    def applies_to(self) -> tuple[str, ...]:
        """The paths that limit who gets it. Those of an activity limit nothing."""
        if self.is_entry:
            return ()
        return tuple(self.front_matter.values.get("applies_to", ()))

    @property
    def has_checks(self) -> bool:
        return "enforce" in self.front_matter.values

    @property
    def agent_tools(self) -> tuple[str, ...]:
        return tuple(self.front_matter.values.get("agent_tools", ()))

    @property
    def required_by(self) -> tuple[str, ...]:
        return tuple(self.front_matter.values.get("required_by", ()))

    @property
    def on_request(self) -> bool:
        values = self.front_matter.values
        return self.is_entry and bool(values.get("on_request") or values.get("disable-model-invocation"))

    @property
    def domain(self) -> str | None:
        domain: str | None = self.front_matter.values.get("domain")
        return domain

    @cached_property
    def headings(self) -> dict[str, int]:
        """Each slug, with the index of its heading among the blocks."""
        return {slug: span.start for slug, span in self.sections.items()}

    def with_values(self, values: Mapping[str, Any]) -> Self:
        """As if its front matter had these keys too."""
        front_matter = replace(self.front_matter, values={**self.front_matter.values, **values})
        return replace(self, front_matter=front_matter)

    def section(self, slug: str) -> range:
        return self.sections[slug]
