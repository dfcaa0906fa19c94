// What `/api/operator/inspect` answers. Ids and positions are text there, since they may pass 2^53.

import { Place } from "../../client/index.js";

/** @typedef {{ position_mm: [string, string], velocity_mm_s: [number, number] }} Line A point at the answer's tick. */

/**
 * @typedef {object} Zone
 * @property {string} id
 * @property {number} bodies
 * @property {boolean} is_resting
 * @property {Line} frame
 * @property {[number, number]} box_offset_m From the frame's origin to the middle of the box round its members.
 * @property {[number, number]} box_size_m
 * @property {{ offset_m: [number, number], normal: [number, number] }[]} contacts
 */

/** @typedef {{ line: Line, half_m: [number, number], ticks_left: number, is_zone: boolean }} SweptBox */

/**
 * @typedef {object} Happening
 * @property {"impact" | "spawned" | "merged" | "split" | "dissolved"} type
 * @property {number} tick
 * @property {Line} line At its own tick.
 * @property {string} [zone]
 * @property {string} [other] The zone that it merged into or split from.
 * @property {[number, number]} [normal]
 * @property {number} [impulse_n_s]
 */

/**
 * @typedef {object} JointState
 * @property {string} id
 * @property {string} type
 * @property {string} partner The id of the body at its other end.
 * @property {string | null} partner_name
 * @property {number | null} force_n What it bore when it was last solved. It has none before that.
 * @property {number | null} torque_n_m
 * @property {number | null} breaking_force_n
 * @property {number | null} breaking_torque_n_m
 */

/**
 * @typedef {object} BodyState
 * @property {string} id
 * @property {string | null} name
 * @property {[string, string]} position_mm
 * @property {[number, number]} velocity_mm_s
 * @property {number} angle_rad
 * @property {number} spin_rad_s
 * @property {number} mass_kg
 * @property {number} tier
 * @property {string} mobility
 * @property {string | null} zone
 * @property {string | null} owner
 * @property {boolean} is_trigger
 * @property {number} joints
 * @property {JointState[]} listed_joints The first 32 of them.
 * @property {Record<string, string>} components Each as JSON.
 */

/**
 * @typedef {object} Findings
 * @property {number} tick
 * @property {number} tick_rate
 * @property {Record<"bodies" | "zones" | "contacts" | `zones_${"spawned" | "merged" | "split" | "dissolved"}`, number>} counts
 * @property {Zone[]} zones
 * @property {SweptBox[]} boxes
 * @property {Happening[]} happenings
 * @property {BodyState | null} body
 * @property {string[]} phases
 * @property {number[][]} ticks_ms Each phase's time in each tick since the one that was asked for.
 * @property {Record<string, number>} hook_ms The mean time of each of the game's hooks in a recent tick.
 * @property {Record<string, number>} system_ms The same for its systems.
 */

/**
 * Where a point is after coasting.
 *
 * @param {Line} line
 * @param {number} ageS
 */
export function placeOf({ position_mm: [xMm, yMm], velocity_mm_s: [vxMmS, vyMmS] }, ageS) {
  return Place.at(BigInt(xMm), BigInt(yMm)).moved((vxMmS / 1000) * ageS, (vyMmS / 1000) * ageS);
}
