"""The line file's `board` section."""

from pydantic import Field

from sorter.config.files import Section


class Board(Section):
    port: str | None = None
    baud: int = Field(500_000, ge=57_600, le=12_000_000)
    lead_ms: float = Field(4, ge=0, le=100)  # a shot must be handed over this long before its valve opens
    heartbeat_ms: float = Field(150, ge=50, le=10_000)
    max_pulse_ms: float | None = Field(None, ge=1, le=10_000)  # merged pulses included; by default from the line
    max_duty: float = Field(0.75, ge=0.05, le=1)  # the share of the time that one valve may be open
    shots_per_s: float | None = Field(None, gt=0, le=100_000)  # the most that the link and the board must carry
    encoder_mm_per_count: float | None = Field(None, gt=0, le=1000)
