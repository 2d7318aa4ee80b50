"""State, alarms and counts for an MQTT broker. While it is away nothing piles up; it then gets the present."""

import asyncio
import hashlib
import json
import logging
import math
import re
import socket
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion, MQTTErrorCode
from paho.mqtt.reasoncodes import ReasonCode

from sorter.config.plant import Mqtt
from sorter.errors import SorterError
from sorter.plant.gateway import Gateway, state_of
from sorter.runtime.status import Status

log = logging.getLogger(__name__)

OFFLINE = "offline"
_COUNTS = (
    *("line", "lot", "started", "items", "outcomes", "grades", "reasons", "unseen_items", "frames", "dropped_frames"),
    *("items_per_s", "kg_per_h", "recent_latency_ms", "budget_ms"),
)
_POLL_S, _KEEPALIVE_S, _LONGEST_RETRY_S, _FAREWELL_S = 0.25, 10, 10, 1
_MOST_UNCONFIRMED = 12


def default_topic(line_name: str) -> str:
    """With the PC's name, so that lines that were left with the same name do not overwrite each other."""
    return "/".join(["sorter", *(re.sub(r"[^\w.-]", "_", name) for name in (socket.gethostname(), line_name))])


class Publisher:
    def __init__(self, settings: Mqtt, line_name: str, folder: Path, gateway: Gateway) -> None:
        self._settings, self._gateway = settings, gateway
        self._topic = settings.topic or default_topic(line_name)
        self._port = settings.port or (8883 if settings.tls else 1883)
        self._sent: dict[str, str] = {}
        self._counted_s = -math.inf
        self._connected_anew = threading.Event()
        # The same id each time makes the broker end an earlier connection, and send its will, before this one speaks.
        identity = f"sorter{hashlib.sha256(self._topic.encode()).hexdigest()[:16]}"
        self._client = client = Client(CallbackAPIVersion.VERSION2, identity)
        client.will_set(f"{self._topic}/state", OFFLINE, qos=1, retain=True)
        client.max_queued_messages_set(_MOST_UNCONFIRMED)
        client.reconnect_delay_set(1, _LONGEST_RETRY_S)
        client.on_connect = lambda _client, _data, _flags, reason, _properties: self._answered(reason)
        client.on_connect_fail = lambda *_: self._fail("cannot be reached")
        client.on_disconnect = lambda _client, _data, _flags, reason, _properties: self._lost(reason)
        if settings.username:
            client.username_pw_set(
                settings.username, settings.password.get_secret_value() if settings.password else None
            )
        if settings.tls:
            try:
                client.tls_set(str(folder / settings.ca_file) if settings.ca_file else None)
            except OSError as error:
                raise SorterError(f"`mqtt.ca_file` cannot be used: {error.strerror}. Give a PEM file.") from None

    async def run(self) -> None:
        self._client.connect_async(self._settings.host, self._port, _KEEPALIVE_S)
        self._client.loop_start()
        try:
            await self._follow()
        finally:
            self._take_leave()

    async def _follow(self) -> None:
        while True:
            if self._connected_anew.is_set():
                self._connected_anew.clear()
                self._sent.clear()
            if self._client.is_connected():
                try:
                    self._publish(await self._gateway.status())
                except SorterError:
                    self._send("state", OFFLINE)
            await asyncio.sleep(_POLL_S)

    def _take_leave(self) -> None:
        """Without a farewell that was confirmed, the connection just ends with the process, and the will is sent."""
        with suppress(RuntimeError, ValueError):  # paho's words for no connection and a full queue
            farewell = self._client.publish(f"{self._topic}/state", OFFLINE, qos=1, retain=True)
            farewell.wait_for_publish(_FAREWELL_S)
            if farewell.is_published():
                self._client.disconnect()

    def _publish(self, status: Status) -> None:
        state, now_s = state_of(status), time.monotonic()
        if state != self._sent.get("state") or now_s - self._counted_s >= self._settings.every_s:
            counts = {"time": time.time(), "product": status.product.name} | status.model_dump(include=set(_COUNTS))
            self._send("counts", json.dumps(counts))
            self._counted_s = now_s
        self._send("alarms", json.dumps(status.model_dump(include={"alarms", "warnings"})))
        self._send("state", state)

    def _send(self, name: str, payload: str) -> None:
        if payload != self._sent.get(name):
            message = self._client.publish(f"{self._topic}/{name}", payload, qos=1, retain=True)
            if message.rc == MQTTErrorCode.MQTT_ERR_SUCCESS:
                self._sent[name] = payload

    def _answered(self, reason: ReasonCode) -> None:
        if reason.is_failure:
            self._fail(f"refuses this line ({reason})")
            return
        self._connected_anew.set()
        self._gateway.report("mqtt", None)
        log.info("MQTT goes to %s under %s/.", self._settings.host, self._topic)

    def _lost(self, reason: ReasonCode) -> None:
        if reason.is_failure and not self._gateway.problems.get("mqtt"):
            self._fail("was lost")

    def _fail(self, how: str) -> None:
        broker = f"The MQTT broker at {self._settings.host} port {self._port}"
        self._gateway.report("mqtt", f"{broker} {how}. Check it, and the line file's `mqtt` section.")


@asynccontextmanager
async def publishing(settings: Mqtt, line_name: str, folder: Path, gateway: Gateway) -> AsyncIterator[None]:
    running = asyncio.create_task(Publisher(settings, line_name, folder, gateway).run())
    try:
        yield
    finally:
        running.cancel()
        with suppress(asyncio.CancelledError):
            await running
