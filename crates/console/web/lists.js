// The pages that are one table each.

/** @import { Diagnostics, MeshProxy, Page, Service } from "./types.js" */

import { aside, ask, badge, card, href, html, source, table } from "./dom.js";
import { matches, nameOf } from "./words.js";

const SYNC_TONES = new Map([
  ["synced", "good"],
  ["rejected", "bad"],
]);

/** @type {(title: string, count: number, rows: Element, none: string) => Element[]} */
const list = (title, count, rows, none) => [
  html("h1", {}, title, html("small", {}, ` ${count.toLocaleString("en")}`)),
  card("", count ? rows : aside(none)),
];

/** @type {Page} */
export async function servicesPage() {
  /** @type {Service[]} */
  const services = await ask("inspect/services");
  return (filter) => {
    const shown = services.filter((service) => matches(filter, nameOf(service), service.host));
    const rows = table(["Name", "Namespace", "Ports", "#Ready", "Written in"], shown, (service) => [
      html("a", { href: href("service", { namespace: service.namespace, host: service.host }) }, service.name),
      service.namespace,
      service.ports.join(", "),
      service.workloads
        ? badge(service.ready < service.workloads ? "warn" : "good", `${service.ready} of ${service.workloads}`)
        : "–",
      source(service.origin),
    ]);
    return list("Services", shown.length, rows, "There are no such services.");
  };
}

/** @type {Page} */
export async function diagnosticsPage() {
  /** @type {Diagnostics} */
  const { notes, broken_files: broken } = await ask("inspect/diagnostics");
  const files = broken
    ? [aside(`${broken} files cannot be read, and their previous content is in use. The log says why.`)]
    : [];
  return (filter) => {
    const shown = notes.filter((note) =>
      matches(filter, nameOf(note.origin), note.origin.kind, note.code, note.message),
    );
    const rows = table(["Kind", "Where", "What"], shown, (note) => [
      badge(note.is_error ? "bad" : "warn", note.code),
      source(note.origin),
      note.message,
    ]);
    return [
      ...list("Diagnostics", shown.length, rows, "Nothing is invalid, dangling, shadowed or without effect."),
      ...files,
    ];
  };
}

/** @type {Page} */
export async function proxiesPage() {
  /** @type {MeshProxy[]} */
  const proxies = await ask("inspect/proxies");
  proxies.sort((a, b) => Number(a.sync.state === "synced") - Number(b.sync.state === "synced"));
  return (filter) => {
    const shown = proxies.filter((proxy) => matches(filter, nameOf(proxy), proxy.address, proxy.sync.state));
    const rows = table(["Pod", "Namespace", "Role", "Proxy", "Address", "Configuration"], shown, (proxy) => [
      proxy.name,
      proxy.namespace,
      proxy.role,
      proxy.program,
      proxy.address,
      html("span", {}, badge(SYNC_TONES.get(proxy.sync.state) ?? "warn", proxy.sync.state), " ", proxy.sync.reason),
    ]);
    return list("Proxies", shown.length, rows, "No such proxy is connected.");
  };
}
