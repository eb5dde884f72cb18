// Finding a node by its id or name.

const MOST_MATCHES = 8;
const LONGEST_COMPARED = 60;

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
let foldedTexts;

// The nodes of least cost, then those of the shortest text.
function best(costOf) {
  foldedTexts ??= data.ids.map((id, node) => [id, data.names?.[node]].filter(Boolean).map(folded));
  const found = [];
  for (const [node, texts] of foldedTexts.entries()) {
    const cost = Math.min(...texts.map((text) => costOf(text, node) + text.length / 1e6));
    if (cost < Infinity) found.push({ node, cost });
  }
  return found.sort((first, second) => first.cost - second.cost).map(({ node }) => node);
}

// The fewest edits that turn the query into some part of the text.
function edits(query, text) {
  const row = Array.from({ length: query.length + 1 }, (_, at) => at);
  let least = query.length;
  for (let column = 0; column < Math.min(text.length, LONGEST_COMPARED); column++) {
    let diagonal = 0;
    for (let at = 1; at <= query.length; at++) {
      const replaced = diagonal + (query[at - 1] === text[column] ? 0 : 1);
      diagonal = row[at];
      row[at] = Math.min(replaced, row[at] + 1, row[at - 1] + 1);
    }
    least = Math.min(least, row[query.length]);
  }
  return least;
}

function showMatches() {
  const typed = byId("search").value;
  const query = folded(typed);
  const list = byId("matches");
  list.hidden = !query;
  if (!query) return [];
  const matches = best((text, node) => {
    if (data.ids[node] === typed) return -1;
    return text === query ? 0 : text.startsWith(query) ? 1 : text.includes(query) ? 2 : Infinity;
  });
  const start = query.slice(0, LONGEST_COMPARED);
  const offered = matches.length ? matches : best((text) => edits(start, text));
  const rows = offered.slice(0, MOST_MATCHES).map((node) => {
    const side = colourings.find(({ title }) => title === "Side");
    return nodeEntry(node, [side?.values[side.codes[node]], data.names && data.ids[node]].filter(Boolean).join(" "));
  });
  list.replaceChildren(...rows);
  if (!matches.length) {
    list.prepend(element("p", "aside", `No node${data.isSample ? " in this sample" : ""} matches. The closest:`));
  } else if (matches.length > rows.length) {
    list.append(element("p", "aside", `and ${grouped(matches.length - rows.length)} more`));
  }
  return matches.length ? rows : [];
}

const finder = byId("search").parentElement;
byId("search").addEventListener("input", showMatches);
byId("search").addEventListener("focus", () => byId("matches").hidden && showMatches());
finder.addEventListener("keydown", (event) => {
  const stops = [byId("search"), ...byId("matches").querySelectorAll("button")];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    stops[stops.indexOf(event.target) + step]?.focus();
  } else if (event.key === "Enter" && event.target === stops[0]) {
    event.preventDefault();
    showMatches()[0]?.click();
  } else if (event.key === "Escape") {
    stops[0].focus();
    byId("matches").hidden = true;
  }
});
document.addEventListener("pointerdown", (event) => {
  if (!finder.contains(event.target)) byId("matches").hidden = true;
});
