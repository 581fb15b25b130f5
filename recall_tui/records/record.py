"""The base of every kind of record that a log holds beside its turns, calls and outputs."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar, Generic, Self, TypeVar


class Record:
    """A frozen dataclass that is stored as JSON. Under one kind and key, a later record supersedes an earlier one.

    A kind's name and its JSON are part of the store's format, so a new field needs a default.
    """

    KIND: ClassVar[str]
    KEY: ClassVar[str] = ""
    """The field that holds the key, if records of this kind have one. It is not repeated in the JSON."""

    def stored_key(self) -> str:
        return str(getattr(self, self.KEY)) if self.KEY else ""

    def stored_data(self) -> Any:
        return {name: value for name, value in vars(self).items() if name != self.KEY}

    @classmethod
    def from_stored(cls, key: str, data: Any) -> Self:
        values = {name: tuple(value) if isinstance(value, list) else value for name, value in data.items()}
        return cls(**values, **({cls.KEY: key} if cls.KEY else {}))


R = TypeVar("R", bound=Record)
R_co = TypeVar("R_co", bound=Record, covariant=True)


@dataclass(frozen=True, slots=True)
class Logged(Generic[R_co]):
    """A record with its place in a session's log."""

    record: R_co
    pos: int
    turn_seq: int  # The newest turn when it was appended.
    at: str
