"""The teaching page's addresses. The work is done in a process of its own, so nothing here waits for it."""

import asyncio
import json
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import PIPE
from typing import Any

from pydantic import BaseModel, Field, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from sorter.errors import SorterError
from sorter.plant.gateway import Gateway
from sorter.web.page import STATIC, page_response
from sorter.web.replies import BadRequest, client_name, json_reply, worded_reply

_LONGEST_REPLY_BYTES = 64_000_000
_PROGRESS = ("doing", "share", "count")
_JOBS = {"ask": "learning", "pour": "pouring", "answer": "learning", "take_back": "learning", "train": "training"}
_JOBS |= {"compare": "comparing"}


class _Tap(BaseModel):
    turn: int  # of the page that was tapped. It moves on with each tap, so one that comes twice acts once
    answers: dict[str, list[int]] = Field(default_factory=dict)  # for each class, places on the page
    only_checks: bool = False


class TeachingPage:
    """For the set `folder`, or else the running product's. `product` is what to compare with if there is no line."""

    def __init__(self, gateway: Gateway | None, folder: Path | None = None, product: str | None = None) -> None:
        self._gateway, self._follows_product = gateway, folder is None
        options = {"set": folder, "socket": gateway and gateway.socket, "product": product}
        self._options = [f"--{name}={value}" for name, value in options.items() if value]
        self._process: asyncio.subprocess.Process | None = None
        self._listening: asyncio.Task[None] | None = None
        self._turn = time.time_ns() // 1_000_000  # never one that an earlier process gave out
        self._shown: dict[str, Any] = {}
        self._progress: dict[str, Any] = dict.fromkeys(_PROGRESS)
        self._product: str | None = None

    def routes(self) -> Sequence[Route]:
        return [Route("/api/teach", self._look), Route("/api/teach/{action}", self._tap, methods=["POST"])]

    def routes_alone(self) -> Sequence[Route]:
        """With a page of its own."""
        names = {"view": "teach", "command": "label", "heading": "teach-begin"}
        return [Route("/", lambda _: page_response(STATIC, "alone.html", **names)), *self.routes()]

    async def _look(self, request: Request) -> Response:
        """The page's contents come only if the `turn` that is given is not the present one."""
        line = await self._line()
        if self._follows_product and line and line["product"] != self._product and not self._progress["doing"]:
            self._shown, self._product = {}, line["product"]
        if not self._shown and not self._progress["doing"]:
            await self._begin("ask")
        is_known = request.query_params.get("turn") == str(self._turn)
        return worded_reply(
            request, {"turn": self._turn, "line": line, "shown": None if is_known else self._shown} | self._progress
        )

    async def _tap(self, request: Request) -> Response:
        action = request.path_params["action"]
        try:
            tap = _Tap.model_validate_json(await request.body())
        except ValidationError:
            raise BadRequest("Send a JSON object with the page's `turn`.") from None
        if tap.turn != self._turn:
            return json_reply({"done": False})
        if action == "halt":
            self._send({"action": "halt"})
        elif action in ("live", "back"):
            await self._change_model(action, client_name(request))
        elif action not in _JOBS:
            return json_reply({"error": f"POST takes: halt, live, back, {', '.join(_JOBS)}."}, 404)
        elif self._progress["doing"]:
            return json_reply({"done": False})
        elif action == "answer":
            await self._begin(action, answers=self._by_file(tap.answers), only_checks=tap.only_checks)
        else:
            await self._begin(action, **({"only_checks": tap.only_checks} if action == "ask" else {}))
        return json_reply({"done": True})

    def _by_file(self, answers: dict[str, list[int]]) -> dict[str, str]:
        files = dict(enumerate(asked["file"] for asked in self._shown.get("ask", [])))
        try:
            return {files[place]: name for name, places in answers.items() for place in places}
        except KeyError:
            raise BadRequest("An answer is for a picture that is not on the page.") from None

    async def _change_model(self, action: str, by: str) -> None:
        candidate = self._shown.get("candidate")
        if self._gateway is None or (action == "live" and not candidate):
            raise SorterError("That needs a running `sorter run`, and a model that was compared with its product.")
        self._turn += 1
        if candidate and action == "live":
            against = candidate["against"]
            values = {"model": candidate["model"], "good": candidate["good"], "replaces": against["digest"]}
            await self._gateway.command("teach", by, product=against["name"], **values)
        else:
            await self._gateway.command("unteach", by)

    async def _line(self) -> dict[str, Any] | None:
        if self._gateway is None:
            return None
        status = await self._gateway.status()
        product = status.product
        facts = {"product": product.name, "model": product.model, "can_go_back": product.taught_models > 0}
        return facts | {"running": status.state == "running" and not status.stopping}

    async def _begin(self, action: str, **values: Any) -> None:
        self._turn += 1
        self._progress = dict.fromkeys(_PROGRESS) | {"doing": _JOBS[action]}
        self._shown["problem"] = None
        if self._process is None:
            command = (sys.executable, "-P", "-m", "sorter.training.labelling", *self._options)
            try:
                # Ctrl-C is not for it. It ends when its input does.
                self._process = await asyncio.create_subprocess_exec(
                    *command, stdin=PIPE, stdout=PIPE, limit=_LONGEST_REPLY_BYTES, process_group=0
                )
            except OSError as error:
                self._take({"doing": None, "problem": f"Teaching could not start: {error.strerror}."})
                return
            self._listening = asyncio.create_task(self._listen(self._process))
        self._send({"action": action, "folder": self._shown.get("folder")} | values)

    def _send(self, action: dict[str, Any]) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.write(json.dumps(action).encode() + b"\n")

    async def _listen(self, process: asyncio.subprocess.Process) -> None:
        assert process.stdout is not None
        try:
            async for line in process.stdout:
                if line.endswith(b"\n"):
                    self._take(json.loads(line))
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            self._process = None
            if self._progress["doing"]:
                self._take({"doing": None, "problem": "Teaching was cut off, perhaps for lack of memory. Try again."})
            await process.wait()

    def _take(self, parts: dict[str, Any]) -> None:
        self._progress |= {name: parts.pop(name) for name in _PROGRESS if name in parts}
        if any(self._shown.get(name) != value for name, value in parts.items()):
            self._turn += 1
        self._shown |= parts
