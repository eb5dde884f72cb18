// Finding a node by its id or name.

const MATCHES_AT_ONCE = 50;
const CLOSEST = 8;
// Looking for the closest takes time in proportion to both lengths.
const LONGEST_QUERY = 60;
const LONGEST_COMPARED = Math.max(60, 2e6 / nodes.count);

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().replace(/\s+/g, " ").trim();
let foldedTexts;

// The nodes of least cost, then those of the shortest name. A node's texts are its id, and its name if any.
function best(costOf) {
  foldedTexts ??= data.ids.map((id, node) => [id, data.names?.[node]].filter(Boolean).map(folded));
  return foldedTexts
    .map((texts, node) => ({ node, cost: costOf(texts, node) }))
    .filter(({ cost }) => cost < Infinity)
    .sort((first, second) => first.cost - second.cost || nameOf(first.node).length - nameOf(second.node).length);
}

// The fewest edits that turn the query into some part of the text.
function edits(query, text) {
  const row = Array.from({ length: query.length + 1 }, (_, at) => at);
  let least = query.length;
  for (let column = 0; column < text.length; column++) {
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

// Costs up to 0 are exact: the id as it was typed, or the whole name.
function matchesOf(typed) {
  const query = folded(typed);
  const words = query.split(" ");
  return best((texts, node) => {
    if (data.ids[node] === typed || data.ids[node] === typed.trim()) return -1;
    if (texts[1] === query) return 0;
    if (texts[0] === query) return 1;
    if (!words.every((word) => texts.some((text) => text.includes(word)))) return Infinity;
    if (texts.some((text) => text.startsWith(query))) return 2;
    if (texts.some((text) => words.every((word) => ` ${text} `.includes(` ${word} `)))) return 3;
    return texts.some((text) => text.includes(query)) ? 4 : 5;
  });
}

function listMatches(found) {
  const rows = found.slice(0, MATCHES_AT_ONCE).map(({ node }) => (
    nodeEntry(node, "", [sideOf(node), data.names?.[node] && `id ${data.ids[node]}`])
  ));
  const rest = found.slice(MATCHES_AT_ONCE);
  if (rest.length) {
    const more = element("button", "entry more", `Show more (${grouped(rest.length)} left)`);
    more.addEventListener("click", () => {
      listMatches(rest)[0].focus();
      more.remove();
    });
    rows.push(more);
  }
  // The arrow keys walk the list, and Tab leaves it.
  for (const row of rows) row.tabIndex = -1;
  byId("matches").append(...rows);
  return rows;
}

// Gives the row that Enter opens, if any.
function showMatches() {
  const typed = byId("search").value;
  const query = folded(typed).slice(0, LONGEST_QUERY);
  const list = byId("matches");
  list.hidden = !query;
  if (!query) return null;
  const matches = matchesOf(typed);
  // The node that is meant may be outside the sample, and another must not pass for it.
  const isSure = matches.length > 0 && (!data.isSample || matches[0].cost <= 0);
  const heading = !matches.length
    ? `No node${data.isSample ? " in this sample" : ""} matches. The closest:`
    : `${grouped(matches.length)} ${matches.length === 1 ? "match" : "matches"}`;
  const doubt = "No node in this sample has exactly that id or name; canonode similar has all nodes.";
  list.replaceChildren(element("p", "aside", isSure || !matches.length ? heading : `${doubt} ${heading} in part:`));
  const distance = (texts) => Math.min(...texts.map((text) => edits(query, text.slice(0, LONGEST_COMPARED))));
  const rows = listMatches(matches.length ? matches : best(distance).slice(0, CLOSEST));
  list.scrollTop = 0;
  list.scrollIntoView({ block: "nearest" });
  return isSure ? rows[0] : null;
}

const finder = byId("search").parentElement;
byId("search").addEventListener("input", showMatches);
byId("search").addEventListener("click", () => byId("matches").hidden && showMatches());
finder.addEventListener("keydown", (event) => {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) {
    event.preventDefault();
    if (byId("matches").hidden) showMatches();
    const stops = [byId("search"), ...byId("matches").querySelectorAll("button")];
    stops[stops.indexOf(event.target) + step]?.focus();
  } else if (event.key === "Enter" && event.target === byId("search") && !event.isComposing) {
    event.preventDefault();
    showMatches()?.click();
  }
});
for (const kind of ["pointerdown", "focusin"]) {
  document.addEventListener(kind, (event) => {
    if (!finder.contains(event.target)) byId("matches").hidden = true;
  });
}
