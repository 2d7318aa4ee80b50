"""The line file's `modbus` and `mqtt` sections."""

from pathlib import Path
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, IPvAnyNetwork, SecretStr, field_validator, model_validator

from sorter.config.files import Section, as_list
from sorter.config.web import LOOPBACK, OwnAddress, Port


class Modbus(Section):
    host: OwnAddress = LOOPBACK
    port: Port = 5020  # 502 is for root
    writable: bool = False
    # Modbus has no password, so other computers may write only from these addresses.
    writers: Annotated[tuple[IPvAnyNetwork, ...], BeforeValidator(as_list)] = ()
    # Numbered from 1. They are listed here so that a new file in some folder does not change what a number means.
    products: Annotated[tuple[str, ...], BeforeValidator(as_list)] = Field((), max_length=1000)


class Mqtt(Section):
    host: str = LOOPBACK
    port: Port | None = None  # 1883, or 8883 with TLS
    topic: str | None = Field(None, max_length=500)  # sorter/PC/LINE
    username: str | None = None
    password: SecretStr | None = None
    tls: bool = False
    ca_file: Path | None = None  # beside the line file; without it, the system's authorities
    every_s: float = Field(2, ge=0.2, le=3600)  # between counts

    @field_validator("host")
    @classmethod
    def _is_only_a_host(cls, host: str) -> str:
        if "/" in host or "@" in host or host.count(":") == 1:
            raise ValueError("`mqtt.host` is only the broker's name or address. The rest goes under `port` and `tls`.")
        return host

    @field_validator("topic")
    @classmethod
    def _can_be_published_to(cls, topic: str | None) -> str | None:
        if topic is None:
            return None
        if not topic.strip("/") or topic.startswith("$") or not topic.isprintable() or {"+", "#"} & set(topic):
            raise ValueError("`mqtt.topic` cannot hold + or #, or start with $. Write one like plant/line-1.")
        return topic.rstrip("/")

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if self.password is not None and self.username is None:
            raise ValueError("MQTT sends a password only with a user's name. Add `mqtt.username`.")
        if self.ca_file and not self.tls:
            raise ValueError("`mqtt.ca_file` is for an encrypted connection. Add `tls: true`.")
        return self
