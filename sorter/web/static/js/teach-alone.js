// The Teach view as a page of its own, for `sorter label`.

import { byId } from "./dom.js";
import "./double-tap.js";
import * as teach from "./teach.js";

byId("language").addEventListener("click", () => teach.draw());
teach.begin(() => !document.hidden);
