"""The line file's `board` section."""

from pydantic import Field

from sorter.config.files import Section


class Board(Section):
    port: str | None = None
    baud: int = Field(500_000, ge=9600, le=12_000_000)
    lead_ms: float = Field(2, ge=0, le=100)  # a shot must be handed over this long before its valve opens
