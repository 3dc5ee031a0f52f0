"""Settings for reading files. Whatever is left unset is told from the file, or asked for."""

import codecs
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamocc.config.section import Listed, Name, Section

# As bare characters, most of these mean something else to a shell or to YAML.
MARKS = {
    "comma": ",",
    "point": ".",
    "semicolon": ";",
    "tab": "\t",
    "pipe": "|",
    "space": " ",
    "apostrophe": "'",
    "none": "",
}


def _check_mark(mark: str) -> str:
    if len(mark) > 1 or not mark.isascii() or mark.isalnum():
        raise ValueError(f"should be a punctuation mark, or one of {', '.join(MARKS)}")
    return mark


def _check_encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("should be a text encoding, such as utf-8, cp1252 or utf-16") from None
    return "utf-8-sig" if codecs.lookup(name).name == "utf-8" else name


Mark = Annotated[
    str, BeforeValidator(lambda name: MARKS.get(str(name), name)), AfterValidator(_check_mark)
]


class FileSettings(Section):
    format: Literal["csv", "jsonl", "json", "parquet"] | None = None
    encoding: Annotated[str, AfterValidator(_check_encoding)] = "utf-8-sig"
    separator: Annotated[Mark, Field(min_length=1)] | None = None
    quote: Mark = '"'
    skip_lines: Annotated[int, Field(ge=0, le=10_000)] = 0
    header: bool | None = None
    columns: Annotated[tuple[Name, ...], Listed] = ()
    decimal: Annotated[Mark, Field(pattern="^[.,]$")] | None = None
    thousands: Mark = ""
    missing: Annotated[tuple[Name, ...], Listed] = ()
    time_format: Name | None = None

    @model_validator(mode="after")
    def _check_marks(self) -> Self:
        if self.decimal == self.thousands:
            raise ValueError("decimal and thousands should differ")
        return self
