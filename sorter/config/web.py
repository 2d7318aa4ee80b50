"""The line file's `web` section."""

from ipaddress import ip_address
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, Field, SecretStr, model_validator

from sorter.config.files import Section, as_list, fold_case

LOOPBACK = "127.0.0.1"
PASSWORD_LENGTHS = range(8, 201)


def _own_address(typed: str) -> str:
    try:
        return str(ip_address(LOOPBACK if typed == "localhost" else typed))
    except ValueError:
        raise ValueError(
            f"`host` is {typed!r:.60}. Write an IP address of this PC, or 0.0.0.0 for all; the port goes under `port`."
        ) from None


OwnAddress = Annotated[str, BeforeValidator(fold_case), AfterValidator(_own_address)]
Port = Annotated[int, Field(ge=1, le=65_535)]
HostName = Annotated[str, BeforeValidator(fold_case), Field(pattern=r"^[a-z0-9_.-]{1,253}$")]


class Web(Section):
    enabled: bool = True
    host: OwnAddress = LOOPBACK
    port: Port = 8040
    password: SecretStr | None = None
    names: Annotated[tuple[HostName, ...], BeforeValidator(as_list)] = ()  # further names that browsers may call it by
    open_metrics: bool = False  # /metrics for everyone who can reach the port

    @property
    def is_local(self) -> bool:
        return ip_address(self.host).is_loopback

    @property
    def url(self) -> str:
        host = LOOPBACK if self.host == "0.0.0.0" else "::1" if self.host == "::" else self.host
        return f"http://[{host}]:{self.port}/" if ":" in host else f"http://{host}:{self.port}/"

    @model_validator(mode="after")
    def _is_guarded(self) -> Self:
        if self.password is not None and len(self.password.get_secret_value()) not in PASSWORD_LENGTHS:
            raise ValueError(f"`web.password` needs {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters.")
        if self.enabled and not self.is_local and self.password is None:
            raise ValueError(f"on {self.host}, other computers could start the machine. Set `web.password`.")
        return self
