// The Check view as a page of its own, for `sorter check`.

import { read } from "./api.js";
import * as check from "./check.js";
import { byId } from "./dom.js";
import "./double-tap.js";

const WANTED_TIMEOUT_MS = 30000;

const { lot, count } = await read("wanted", {}, WANTED_TIMEOUT_MS);
byId("language").addEventListener("click", () => check.enter());
check.want(lot, count);
check.enter();
