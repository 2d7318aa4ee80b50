"""The Modbus TCP server."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from enum import IntEnum
from ipaddress import ip_address
from typing import Any, cast

from pymodbus.constants import ExcCodes
from pymodbus.pdu import ModbusPdu, PDUexception
from pymodbus.server import ModbusTcpServer
from pymodbus.server.requesthandler import ServerRequestHandler
from pymodbus.simulator import DataType, SimData, SimDevice

from sorter.config.plant import Modbus
from sorter.errors import SorterError
from sorter.plant.gateway import Gateway
from sorter.plant.peers import Address, may_drive, owner_of
from sorter.plant.registers import COMMAND, PRODUCT, SIZE, product_number, registers_of
from sorter.runtime.control import NoAnswer

log = logging.getLogger(__name__)

_READS, _WRITES = (3, 4), (6, 16)
_MAX_CONNECTIONS, _MAX_SILENCE_S = 32, 600
_MAX_UNANSWERED, _MAX_UNSENT_BYTES = 64, 65_536


class Command(IntEnum):
    NONE = 0
    START = 1
    STOP = 2
    RESET = 3
    START_DRY = 4


class ModbusDevice:
    def __init__(self, settings: Modbus, control_group: str | None, gateway: Gateway) -> None:
        self._settings, self._group, self._gateway = settings, control_group, gateway
        self._command: Command | None = None  # as last written

    def may_write(self, peer: Address, own: Address) -> bool:
        listed = any(ip_address(peer[0]) in network for network in self._settings.writers)
        return self._settings.writable and (listed or may_drive(owner_of(peer, own), self._group))

    async def access(
        self, _function: int, _first: int, address: int, _count: int, registers: list[int], values: Any
    ) -> ExcCodes | None:
        """pymodbus calls it before each read or write of `registers`."""
        try:
            if values:
                return await self._write(dict(enumerate(values, address)))
            status, settings = await self._gateway.status(), self._settings
        except SorterError as error:
            if values:
                log.warning(
                    "A Modbus write was %s. %s", "not answered" if isinstance(error, NoAnswer) else "refused", error
                )
            return ExcCodes.DEVICE_FAILURE
        registers[:SIZE] = registers_of(status, settings.products, self._command or 0, settings.writable)
        return None

    async def _write(self, written: dict[int, int]) -> ExcCodes | None:
        asked_s = self._gateway.arrivals.earliest_s
        products, number = self._settings.products, written.get(PRODUCT, 0)
        if number > len(products) or written.get(COMMAND, 0) > max(Command):
            return ExcCodes.ILLEGAL_VALUE
        # The edge is spent even if the product is refused, so that nothing starts later by surprise.
        before = self._command
        if COMMAND in written:
            self._command = Command(written[COMMAND])
        command = self._command if COMMAND in written else Command.NONE
        # A Stop is sent whatever the state, since it also cancels Starts that are still on their way.
        status = await (self._gateway.stop("modbus") if command == Command.STOP else self._gateway.status())
        moving = status.state in ("starting", "running") and not status.stopping
        if number and number != product_number(status, products):
            await self._gateway.command("product", "modbus", name=products[number - 1])
        # A PLC writes its outputs over and over. That must not undo a stop, clear an alarm or outlast a restart.
        is_edge = before not in (None, command)
        if command == Command.RESET:
            if not is_edge:
                return ExcCodes.ILLEGAL_VALUE if status.alarms else None
            await self._gateway.command("reset", "modbus")
        elif command in (Command.START, Command.START_DRY):
            if not is_edge:
                return None if moving else ExcCodes.ILLEGAL_VALUE
            product = products[number - 1] if number else None
            await self._gateway.start("modbus", asked_s, dry=command == Command.START_DRY, product=product)
        return None


class _ModbusServer(ModbusTcpServer):
    def __init__(self, settings: Modbus, device: ModbusDevice) -> None:
        blocks = [
            SimData(0, count=COMMAND, values=0, datatype=DataType.REGISTERS, readonly=True),
            SimData(COMMAND, count=SIZE - COMMAND, values=0, datatype=DataType.REGISTERS),
        ]
        super().__init__(
            SimDevice(0, blocks, action=device.access),  # 0 answers for every unit
            address=(settings.host, settings.port),
            max_connections=_MAX_CONNECTIONS,
            max_silence=_MAX_SILENCE_S,
        )
        self.device = device

    def callback_new_connection(self) -> ServerRequestHandler:
        return _ModbusConnection(self, None, None, None)


class _ModbusConnection(ServerRequestHandler):
    server: _ModbusServer
    _unanswered = 0

    def callback_data(self, data: bytes, addr: tuple[Any, ...] | None = None) -> int:
        # pymodbus skips what is not Modbus and reads on, so a web site could post a command inside an HTTP request.
        if data[2:4].strip(b"\0"):
            self._hang_up()
            return len(data)
        return super().callback_data(data, addr)

    def handle_later(self, pdu: ModbusPdu, addr: tuple[Any, ...] | None) -> None:
        transport = cast(asyncio.Transport | None, self.transport)
        if transport is None or transport.is_closing():
            return
        peer, own = (transport.get_extra_info(end)[:2] for end in ("peername", "sockname"))
        if self._unanswered >= _MAX_UNANSWERED or transport.get_write_buffer_size() > _MAX_UNSENT_BYTES:
            self._hang_up()
        elif pdu.function_code in _READS or (pdu.function_code in _WRITES and self.server.device.may_write(peer, own)):
            self._unanswered += 1
            super().handle_later(pdu, addr)
        else:
            code = ExcCodes.ILLEGAL_FUNCTION
            self.server_send(PDUexception(pdu.dev_id, pdu.function_code, code, transaction_id=pdu.transaction_id), addr)

    async def handle_request(self, pdu: ModbusPdu, addr: tuple[Any, ...] | None = None) -> None:
        try:
            await super().handle_request(pdu, addr)
        finally:
            self._unanswered -= 1

    def _hang_up(self) -> None:
        if self.transport:
            cast(asyncio.Transport, self.transport).abort()


@asynccontextmanager
async def serving_modbus(settings: Modbus, control_group: str | None, gateway: Gateway) -> AsyncIterator[None]:
    logging.getLogger("pymodbus").setLevel(logging.CRITICAL)  # it would log every stray packet
    server, where = (
        _ModbusServer(settings, ModbusDevice(settings, control_group, gateway)),
        f"{settings.host} port {settings.port}",
    )
    if not await server.listen():
        raise SorterError(f"Modbus cannot listen on {where}. Change `modbus.host` or `modbus.port` in the line file.")
    gateway.report("modbus", None)
    log.info("Modbus is on %s, %s.", where, "with writing" if settings.writable else "for reading only")
    try:
        yield
    finally:
        await server.shutdown()
