"""Settings for reading events and scoring them."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from streamocc.config.section import Listed, Name, Section

MAX_FIELDS = 4096

ModelName = Literal["ocsvm", "svdd"]


class InputSettings(Section):
    id: Name = "id"
    timestamp: Name = "ts"
    key: None = None
    label: Name = "label"
    features: Annotated[
        Annotated[tuple[Name, ...], Listed, Field(min_length=1, max_length=MAX_FIELDS)] | None,
        BeforeValidator(lambda value: None if value == "auto" else value),
    ] = None
    max_message_bytes: Annotated[int, Field(gt=0)] = 4 * 1024 * 1024

    @property
    def roles(self) -> tuple[str, ...]:
        """The fields that are never features."""
        return self.id, self.timestamp, self.label

    @model_validator(mode="after")
    def _check_roles(self) -> Self:
        if self.label in (self.features or ()):
            raise ValueError(f"{self.label!r} is the label, so it can't be a feature")
        return self


class DetectorSettings(Section):
    nu: Annotated[float, Field(gt=0, le=1)] = 0.5


class ThresholdSettings(Section):
    false_alarm_rate: Annotated[float, Field(gt=0, lt=1)] = 0.005
