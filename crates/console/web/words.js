// Numbers and outcomes, in words.

/** @import { Edge, Failure, Place } from "./types.js" */

/** Envoy's response flags. */
const FLAGS = new Map([
  ["DC", "the caller left"],
  ["DF", "the name did not resolve"],
  ["DI", "a delay was injected"],
  ["DPE", "the request was malformed"],
  ["FI", "a fault was injected"],
  ["NC", "the route's destination does not exist"],
  ["NR", "no route matched"],
  ["UAEX", "an authorizer refused"],
  ["UC", "the server closed the connection"],
  ["UF", "the connection failed"],
  ["UH", "no workload is healthy"],
  ["UO", "a connection limit was reached"],
  ["UPE", "the response was malformed"],
  ["UR", "the server reset the request"],
  ["URX", "the retries ran out"],
  ["UT", "it timed out"],
]);

/** Less than this share of failures is the noise of any system. */
const NOTABLE = 0.01;

/** @param {number} value */
const short = (value) =>
  value.toLocaleString("en", { maximumSignificantDigits: value < 100 ? 2 : 3, notation: "compact" });

/** @param {number} share */
export const percent = (share) => `${short(share * 100)}%`;

/** @param {number | null} milliseconds */
export function duration(milliseconds) {
  if (milliseconds === null) return "–";
  return milliseconds < 1000 ? `${short(milliseconds)} ms` : `${short(milliseconds / 1000)} s`;
}

/** @param {Edge} edge */
export const rate = (edge) => (edge.is_tcp ? `${short(edge.tcp_bytes)} bytes/s` : `${short(edge.rate)}/s`);

/** @param {Place} place */
export const nameOf = (place) => (place.namespace ? `${place.namespace}/${place.name}` : place.name);

/** @type {(filter: string, ...texts: string[]) => boolean} */
export const matches = (filter, ...texts) => texts.some((text) => text.toLowerCase().includes(filter));

/** @param {Edge} edge */
export function health(edge) {
  if (edge.errors >= NOTABLE) return "bad";
  return edge.failures.reduce((sum, failure) => sum + failure.share, 0) >= NOTABLE ? "warn" : "good";
}

/** @param {Edge} edge */
export function security({ mutual_tls: share }) {
  if (share === null) return "not reported";
  if (share === 0) return "plaintext";
  return share === 1 ? "mutual TLS" : `${percent(share)} mutual TLS`;
}

/** @param {Failure} failure */
export function outcome({ status, grpc_status: grpc, flags }) {
  const reasons = flags ? flags.split(",").map((flag) => FLAGS.get(flag) ?? flag) : [];
  const code = grpc ? `gRPC status ${grpc}` : status ? `${status}` : "No answer";
  return reasons.length ? `${code}: ${reasons.join(", ")}` : code;
}
