"""Settings for late labels."""

from typing import Annotated

from pydantic import Field

from streamocc.config.section import Duration, Listed, Name, Section

_HOUR = 3_600_000


class LabelSettings(Section):
    id: Name = "id"
    label: Name = "label"
    copartitioned: bool = False
    max_waiting: Annotated[int, Field(ge=4, le=50_000_000)] = 2_000_000
    horizon: Duration = 90 * 24 * _HOUR
    audit_share: Annotated[float, Field(ge=0, le=1)] = 0.02
    windows: Annotated[tuple[Duration, ...], Listed, Field(min_length=1, max_length=8)] = (_HOUR,)
