// Events in plain words, from the phrasebook that coldtwin/wording describes.

import { PHRASEBOOK, SETTING_KEYS, UNITS } from "./definitions.js";

const PLACEHOLDER = /\{(\w+)(?::(g|span|keys)|:(\+?)\.(\d+)f)?\}/g;

/** By name in everyday units: each known field's number, and its text as Python would write it. */
function everyday(fields) {
  const known = Object.entries(fields).filter(([, value]) => value !== null);
  return new Map(
    known.map(([name, value]) => {
      const unit = Object.keys(UNITS).find((suffix) => name.endsWith(suffix));
      if (!unit) return [name, { value, text: String(value) }];
      const [shown, divisor] = UNITS[unit];
      const text = value % divisor ? String(value / divisor) : (value / divisor).toFixed(1);
      return [name.slice(0, -unit.length) + shown, { value: value / divisor, text }];
    }),
  );
}

/** Python rounds an exact half to even, and `toFixed` rounds it up. */
function fixed(value, digits) {
  const isHalf = /50{29}$/.test(value.toFixed(digits + 30));
  return (isHalf ? (2 * Math.round((value * 10 ** digits) / 2)) / 10 ** digits : value).toFixed(digits);
}

function duration(seconds) {
  if (seconds < 0) return `-${duration(-seconds)}`;
  if (seconds < 60) return `${seconds} s`;
  const minutes = Number(fixed(seconds / 60, 0));
  const hours = Math.floor(minutes / 60);
  const parts =
    hours >= 72
      ? [
          [Math.floor(hours / 24), "d"],
          [hours % 24, "h"],
        ]
      : [
          [hours, "h"],
          [minutes % 60, "min"],
        ];
  return parts
    .filter(([number]) => number)
    .map((part) => part.join(" "))
    .join(" ");
}

function fill(template, known) {
  if (!Array.from(template.matchAll(PLACEHOLDER)).every(([, name]) => known.has(name))) return "";
  return template.replace(PLACEHOLDER, (_, name, style, plus, digits) => {
    const { value, text } = known.get(name);
    if (style === "span") return duration(value);
    if (style === "keys") return text.replace(/\w+/g, (setting) => SETTING_KEYS[setting] ?? setting);
    if (style === "g") return String(Number(value.toPrecision(6)));
    return digits ? (value < 0 ? "-" : plus) + fixed(Math.abs(value), Number(digits)) : text;
  });
}

export function describe(type, fields) {
  const known = everyday(fields);
  const unknownType = { title: type, clauses: Array.from(known.keys(), (name) => `${name} {${name}}`) };
  const entry = { ...(PHRASEBOOK[type] ?? unknownType) };
  const clauses = [...(entry.clauses ?? [])];
  for (const [name, cases] of Object.entries(entry.when ?? {})) {
    const chosen = cases[known.get(name)?.text.toLowerCase() ?? "none"] ?? {};
    clauses.push(...(chosen.clauses ?? []));
    Object.assign(entry, chosen);
  }
  const detail = clauses
    .map((clause) => fill(clause, known))
    .filter(Boolean)
    .join("; ");
  return { title: entry.title, detail, check: entry.check ?? "", routine: entry.routine ?? false };
}

const DATE_FORM = {
  day: "numeric",
  month: "short",
  hour: "2-digit",
  minute: "2-digit",
  timeZoneName: "short",
};

export const when = (dateMs) =>
  dateMs === null ? "date unknown" : new Date(dateMs).toLocaleString(undefined, DATE_FORM);
