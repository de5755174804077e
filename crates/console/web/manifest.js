// A resource as it is written, with one field marked.

/** @import { Manifest, Page } from "./types.js" */

import { aside, ask, card, html } from "./dom.js";

/** @param {string} text */
function coloured(text) {
  const [, indent, key, rest] = text.match(/^([\s-]*)("?[\w./-]+"?:(?=\s|$))?(.*)$/s) ?? ["", "", "", text];
  return [indent, key && html("b", {}, key), rest.startsWith("#") ? html("i", {}, rest) : rest];
}

/** @type {Page} */
export async function manifestPage(query) {
  /** @type {Manifest | null} */
  const manifest = await ask("inspect/manifest", query);
  const title = html(
    "h1",
    {},
    html("small", {}, `${query.get("kind")} `),
    `${query.get("namespace")}/${query.get("name")}`,
  );
  if (!manifest)
    return () => [title, card("", aside("It is not written in any manifest. It may be built in, or gone."))];
  const [first, last] = manifest.marked;
  const isPart = !["", "spec"].includes(query.get("field") ?? "");
  const lines = manifest.text.split(/\r?\n/).map((text, index) => {
    const number = manifest.first_line + index;
    return html(
      isPart && number >= first && number <= last ? "mark" : "span",
      { "data-line": number },
      ...coloured(text),
      "\n",
    );
  });
  return () => [title, aside(`${manifest.place}, line ${first}`), card("", html("pre", { tabindex: 0 }, ...lines))];
}
