// What the Tune view's sliders set: a defect's sensitivity, or a limit on colour. A value of null is off.

import { say } from "./language.js";

const upTo = (last) => Array.from({ length: last }, (_, index) => index + 1);
const SENSITIVITIES = [0.01, 0.02, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.85, 1, 1.2, 1.5, 2, 3, 5, 10, 20, 30, 50, 100];
const LIMITS = {
  lightness: upTo(99),
  colour_distance: upTo(60),
  spot_mm2: [0.2, 0.3, 0.5, 0.7, 1, 1.5, 2, 2.5, ...upTo(10).slice(2), 12, 15, 20, 25, 30, 40, 50, 70, 100, 200, 500],
};

export const shown = (value) => (value === null ? say("off") : String(value));

/** The value in force is always a stop, so that a slider can be moved back to it. */
const including = (stops, value) => [...new Set([...stops, value ?? stops[0]])].sort((one, other) => one - other);

export function sensitivityDial(grade) {
  return {
    key: `sensitivity ${grade.name}`,
    grade: grade.name,
    value: grade.sensitivity,
    stops: including(SENSITIVITIES, grade.sensitivity),
    target: { grade: grade.name },
    preview: "preview",
    command: "sensitivity",
    applied: "applied",
  };
}

export function limitDial({ name, grade, measurement, edge, value, optional }) {
  const stops = including(LIMITS[measurement], value);
  // Off lies at the end where the rule takes nothing.
  if (optional) stops.splice(edge === "max" ? 0 : stops.length, 0, null);
  return {
    key: `limit ${name}`,
    grade,
    hint: say(`${measurement}-${edge}`),
    measurement,
    value,
    stops,
    target: { name },
    preview: "preview_limit",
    command: "limit",
    applied: "limit-applied",
  };
}
