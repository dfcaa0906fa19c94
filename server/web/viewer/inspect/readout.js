// The inspector's lists.

import { byId, make, setText } from "../dom.js";
import { figure, prefixed } from "../units.js";

/** @import { BodyState, Findings, Happening, JointState } from "./findings.js" */

const LOG_LINES_MAX = 4;

/**
 * Changes only what differs, so that a value that stands still can be selected and copied.
 *
 * @param {string} id
 * @param {[string, string][]} rows
 */
function showRows(id, rows) {
  const [list, cells] = [byId(id), rows.flat()];
  while (list.children.length > cells.length) list.lastChild?.remove();
  cells.forEach((text, at) => {
    const cell = list.children[at] ?? list.appendChild(make(at % 2 ? "dd" : "dt"));
    if (cell.textContent !== text) cell.textContent = text;
  });
}

/** @param {Findings} findings */
export function showCounts({ tick, counts }) {
  const { bodies, zones, contacts, zones_spawned, zones_merged, zones_split, zones_dissolved } = counts;
  showRows("counts", [
    ["tick", figure(tick)],
    ["bodies", `${figure(bodies)} · ${figure(contacts)} contacts so far`],
    ["zones", `${figure(zones)} · ${figure(zones_spawned)} spawned so far`],
    ["merged, split", `${figure(zones_merged)}, ${figure(zones_split)} · ${figure(zones_dissolved)} dissolved`],
  ]);
}

/** @param {Happening[]} happenings */
export function logZones(happenings) {
  const log = byId("zone-log");
  for (const { type, tick, zone, other } of happenings.filter((it) => it.zone).slice(-LOG_LINES_MAX)) {
    const rest = other ? ` ${type === "merged" ? "into" : "from"} ${other}` : "";
    log.prepend(make("li", `tick ${figure(tick)}: zone ${zone} ${type}${rest}`));
    if (log.children.length > LOG_LINES_MAX) log.lastChild?.remove();
  }
}

/**
 * @param {JointState} joint
 * @returns {[string, string]}
 */
function jointRow({ id, type, partner, partner_name, force_n, torque_n_m, breaking_force_n, breaking_torque_n_m }) {
  /** @type {(load: number | null, rating: number | null, unit: string) => string} */
  const borne = (load, rating, unit) =>
    (load === null ? "not yet solved" : prefixed(load, unit)) +
    (rating === null ? "" : ` of ${prefixed(rating, unit)}`);
  const hasTorque = torque_n_m !== null && ["weld", "hinge", "slider"].includes(type);
  const torque = hasTorque ? ` · ${borne(torque_n_m, breaking_torque_n_m, "N·m")}` : "";
  return [
    `${type} ${id}`,
    `to ${partner_name ?? `body ${partner}`} · ${borne(force_n, breaking_force_n, "N")}${torque}`,
  ];
}

/** @param {BodyState | null} body */
export function showBody(body) {
  setText(
    "body-title",
    body ? `Body ${body.id}${body.name ? ` · ${body.name}` : ""}` : "Choose a body to see its state",
  );
  if (!body) return showRows("body-state", []);
  const exact = (/** @type {string | number} */ value) => BigInt(value).toLocaleString("en");
  const unlisted = body.joints - body.listed_joints.length;
  /** @type {[string, string][]} */
  const rest = unlisted > 0 ? [["joints", `${figure(unlisted)} more`]] : [];
  showRows("body-state", [
    ["x", `${exact(body.position_mm[0])} mm`],
    ["y", `${exact(body.position_mm[1])} mm`],
    ["velocity", `${body.velocity_mm_s.map(exact).join("; ")} mm/s`],
    ["angle, spin", `${body.angle_rad.toFixed(3)} rad; ${body.spin_rad_s.toFixed(3)} rad/s`],
    ["matter", `${figure(body.mass_kg)} kg · tier ${body.tier} · ${body.mobility}${body.is_trigger ? " trigger" : ""}`],
    ["zone", body.zone ?? "none"],
    ...body.listed_joints.map(jointRow),
    ...rest,
    ["owner", body.owner ?? "nobody"],
    ...Object.entries(body.components),
  ]);
}
