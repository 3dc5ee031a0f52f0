"""What every section of the settings shares."""

import re
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PlainSerializer

_MILLISECONDS = {"w": 604_800_000, "d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


def parse_duration(text: object) -> int:
    """Milliseconds.

    >>> parse_duration("1.5m")
    90000
    """
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(ms|[smhdw])", str(text))
    if not match:
        raise ValueError("should be a duration with a unit, such as 500ms, 30s, 10m, 1h or 7d")
    return round(float(match[1]) * _MILLISECONDS[match[2]])


def format_duration(milliseconds: int) -> str:
    """
    >>> format_duration(90_000)
    '90s'
    """
    unit = next(unit for unit, size in _MILLISECONDS.items() if milliseconds % size == 0)
    return f"{milliseconds // _MILLISECONDS[unit]}{unit}"


def _as_list(value: object) -> object:
    """One item needs no brackets, and `a,b` is a list, as people type it in a variable."""
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


Listed = BeforeValidator(_as_list)
Duration = Annotated[
    int, BeforeValidator(parse_duration), Field(gt=0), PlainSerializer(format_duration, str, "json")
]
Name = Annotated[str, Field(min_length=1)]
