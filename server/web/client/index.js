// Joins a Stigma server from a browser or a worker.
//
// It mirrors the Rust client, with the same names. `session.js` is a sans-I/O state machine: client-side prediction
// with server reconciliation, dead reckoning of other bodies, and exactly-once delivery across connections.
// `connection.js` carries its messages over WebTransport or a WebSocket, and `client.js` joins the two.
//
// Positions, angles and ids are `bigint`s until they are drawn, so they match the server's to the bit.
// `protocol/tests/golden.json` holds the codec to that.

export { Client } from "./client.js";
export { faultInName } from "./encode.js";
export { CloseCode, StigmaError } from "./error.js";
export { coast, radians } from "./motion.js";
export { Place } from "./place.js";
export { Sources } from "./sources.js";
export { thrustersOf } from "./thrusters.js";
export { gaitOf } from "./walk.js";

/** @typedef {import("./appearance.js").Collider} Collider */
/** @typedef {import("./body.js").Aboard} Aboard */
/** @typedef {import("./body.js").Body} Body */
/** @typedef {import("./carrier.js").Transport} Transport */
/** @typedef {import("./client.js").Login} Login */
/** @typedef {import("./client.js").Status} Status */
/** @typedef {import("./decode.js").Label} Label */
/** @typedef {import("./doubts.js").Doubt} Doubt */
/** @typedef {import("./encode.js").View} View */
/** @typedef {import("./error.js").ErrorKind} ErrorKind */
/** @typedef {import("./frame.js").Swarm} Swarm */
/** @typedef {import("./frame.js").Frame} Frame */
/** @typedef {import("./joints.js").Joint} Joint */
/** @typedef {import("./motion.js").Handling} Handling */
/** @typedef {import("./motion.js").Helm} Helm */
/** @typedef {import("./motion.js").Motion} Motion */
/** @typedef {import("./orbit.js").Orbit<Body>} Orbit */
/** @typedef {import("./path.js").Path<Body>} Path */
/** @typedef {import("./path.js").PathPoint} PathPoint */
/** @typedef {import("./pull.js").PointMass} PointMass */
/** @typedef {import("./predict.js").NearbyBody} NearbyBody */
/** @typedef {import("./predict.js").Step} Step */
/** @typedef {import("./predict.js").Stepper} Stepper */
/** @typedef {import("./replica.js").Agreement} Agreement */
/** @typedef {import("./schema.js").Schema} Schema */
/** @typedef {import("./schema.js").Type} Type */
/** @typedef {import("./shape.js").Part} Part */
/** @typedef {import("./shape.js").Point} Point */
/** @typedef {import("./shape.js").Primitive} Primitive */
/** @typedef {import("./thrusters.js").Thruster} Thruster */
/** @typedef {import("./walk.js").Gait} Gait */
