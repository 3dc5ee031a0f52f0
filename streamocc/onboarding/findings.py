"""What a check has to say."""

from enum import StrEnum
from typing import NamedTuple

from rich.text import Text

from streamocc.logs import printable


class Grade(StrEnum):
    OK = "ok"
    NOTE = "note"
    FAILED = "FAILED"


_COLOURS = {Grade.OK: "green", Grade.NOTE: "yellow", Grade.FAILED: "bold red"}


class Finding(NamedTuple):
    grade: Grade
    subject: str
    text: str

    def __rich__(self) -> Text:
        grade = f"{self.grade:<8}", _COLOURS[self.grade]
        return Text.assemble(grade, f"{self.subject:<14}", printable(self.text))
