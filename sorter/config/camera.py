"""The line file's `camera` section."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from sorter.config.files import Section, fold_case


class Camera(Section):
    kind: Annotated[Literal["area", "line"], BeforeValidator(fold_case)]
    mm_per_px: float = Field(ge=0.001, le=20)
    lines_per_s: float | None = Field(None, ge=10, le=1e6)
    frames_per_s: float | None = Field(None, gt=0, le=10_000)
    delay_ms: float = Field(0, ge=-1000, le=1000)  # from the exposure to the frame's timestamp

    @model_validator(mode="after")
    def _line_rate_fits_kind(self) -> Self:
        if self.kind == "line" and self.lines_per_s is None:
            raise ValueError("a line-scan camera needs `lines_per_s`. Add its line rate.")
        if self.kind == "area" and self.lines_per_s is not None:
            raise ValueError("an area camera has no `lines_per_s`. Remove it, or write `kind: line`.")
        return self
