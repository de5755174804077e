// A service's page: its calls, why they fail, and what is in effect for it.

/** @import { Edge, Failure, Graph, Page, Rule, ServicePage } from "./types.js" */

import { aside, ask, badge, card, html, source, table } from "./dom.js";
import { edgeTable } from "./traffic.js";
import { matches, nameOf, outcome, percent } from "./words.js";

/** @type {(rule: Rule, failure: Failure) => boolean} */
const canCause = (rule, { flags, status }) =>
  rule.origin !== null &&
  (rule.statuses.includes(status ?? 0) || flags.split(",").some((flag) => rule.flags.includes(flag)));

/** @param {Rule} rule */
const effects = (rule) => html("ul", {}, ...rule.then.map((effect) => html("li", {}, effect)));

/**
 * @param {Edge[]} edges
 * @param {Rule[]} rules
 */
function causes(edges, rules) {
  const failures = edges.flatMap((edge) => edge.failures.map((failure) => ({ edge, failure })));
  const suspects = (/** @type {Failure} */ failure) => {
    const origins = new Map(
      rules.filter((rule) => canCause(rule, failure)).map((it) => [JSON.stringify(it.origin), it.origin]),
    );
    const none = failure.flags ? "No rule here explains it" : "Probably the application's own answer";
    return origins.size
      ? html("ul", {}, ...[...origins.values()].map((it) => html("li", {}, source(it))))
      : aside(none);
  };
  const rows = table(["From", "#Share", "Outcome", "Can be caused by"], failures, ({ edge, failure }) => [
    nameOf(edge.source),
    badge(failure.is_error ? "bad" : "warn", percent(failure.share)),
    outcome(failure),
    suspects(failure),
  ]);
  return failures.length ? [card("Why calls fail", rows)] : [];
}

/** @type {Page} */
export async function servicePage(query) {
  const [namespace, host, from] = ["namespace", "host", "from"].map((name) => query.get(name) ?? "");
  /** @type {Graph} */
  const graph = await ask("graph");
  const isChosen = (/** @type {Edge} */ edge) => !from || nameOf(edge.source) === from;
  const calls = graph.edges.filter(
    (edge) => edge.host === host && edge.service.namespace === namespace && isChosen(edge),
  );
  const caller = (from && calls[0]?.caller) || "";
  /** @type {ServicePage | null} */
  const page = await ask("inspect/service", new URLSearchParams({ namespace, host, caller }));
  const rules = page?.sections.flatMap((section) => section.rules) ?? [];
  const live = [
    ...causes(calls, rules),
    card("Calls", calls.length ? edgeTable(calls) : aside("None in the last 10 seconds.")),
  ];
  if (!page)
    return () => [html("h1", {}, host || "unknown"), aside("No Service or ServiceEntry has this name."), ...live];

  const { service } = page;
  const facts = `${host} · ${service.ready} of ${service.workloads} workloads ready · `;
  const heading = [
    html("h1", {}, service.name, from && html("small", {}, ` called from ${from}`)),
    aside(facts, source(service.origin)),
  ];
  return (filter) => [
    ...heading,
    ...live,
    ...page.sections.map(({ title, rules }) => {
      const shown = rules.filter((rule) => matches(filter, rule.when, ...rule.then, rule.origin?.name ?? ""));
      const rows = table(["When", "Then", "Written in"], shown, (rule) => [
        rule.when,
        effects(rule),
        source(rule.origin),
      ]);
      rows.classList.add("rules");
      return card(title, rows);
    }),
  ];
}
