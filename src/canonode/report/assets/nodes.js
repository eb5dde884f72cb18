// The nodes and their colours. Users' text reaches the page only through textContent.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);

function unpacked(text, Kind) {
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = characters.charCodeAt(at);
  return new Kind(bytes.buffer);
}

const nodes = {
  count: data.ids.length,
  places: unpacked(data.places, Float32Array),
  nearest: unpacked(data.nearest, Uint16Array),
  hundredths: unpacked(data.hundredths, Int8Array),
};

const nameOf = (node) => data.names?.[node] || data.ids[node];
const grouped = (count) => count.toLocaleString("en");

const NO_NODE = 0xffff;

function neighboursOf(node) {
  const k = nodes.nearest.length / nodes.count;
  return Array.from({ length: k }, (_, rank) => ({
    node: nodes.nearest[node * k + rank],
    cosine: nodes.hundredths[node * k + rank] / 100,
  })).filter(({ node }) => node !== NO_NODE);
}

// The first six are Okabe and Ito's, which stay apart for colour-blind readers.
const PALETTE = [
  "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00",
  "#4b2e91", "#8c564b", "#b5bd22", "#a3195b", "#14504a", "#a78bfa",
];
// Viridis, without its palest end.
const RAMP = [
  "#440154", "#481a6c", "#472f7d", "#414487", "#39568c", "#31688e", "#2a788e", "#23888e",
  "#1f988b", "#22a884", "#35b779", "#54c568", "#7ad151", "#a5db36", "#d2e21b",
];
const OTHER = "#8e97a6";
const SINGLED_OTHER = "#c2185b";
const MISSING = "#cdd2da";

// Each node has a code, or -1, that picks its value. Classes come commonest first, and numbers rising.
const colourings = data.colourings.map((given) => {
  const codes = unpacked(given.codes, Int32Array);
  const counts = given.values.map(() => 0);
  for (const code of codes) if (code >= 0) counts[code]++;
  const known = counts.reduce((sum, count) => sum + count, 0);
  let below = 0;
  const colours = counts.map((count, code) => {
    if (!given.ordered) return PALETTE[code] ?? OTHER;
    // By rank, so that a few huge values do not leave all others one colour.
    below += count;
    return RAMP[Math.floor(((below - count / 2) / known) * RAMP.length)];
  });
  // Alone, a grey class would be lost among the faded dots.
  const colourAt = (code) => (code === state.singled && colours[code] === OTHER ? SINGLED_OTHER : colours[code]);
  const colourOf = (node) => colourAt(codes[node]) ?? MISSING;
  return { ...given, name: given.column || given.title, codes, counts, known, colourAt, colourOf };
});
const sides = colourings.find(({ title }) => title === "Side");
const sideOf = (node) => sides?.values[sides.codes[node]];

const state = { colouring: colourings[0], singled: null, chosen: null, hovered: null };

function element(tag, className, text = "") {
  const made = document.createElement(tag);
  made.className = className;
  made.textContent = text;
  return made;
}

// Users' text runs in its own direction, so a name that is too long loses its end and not its beginning.
const usersText = (tag, className, text) => Object.assign(element(tag, className, text), { dir: "auto" });

// A row of a swatch, a text and a remark. With an action, it is a button.
function entry(colour, text, remark, action) {
  const row = element(action ? "button" : "div", "entry");
  const swatch = element("i", "");
  swatch.style.background = colour;
  row.title = text;
  row.append(swatch, usersText("span", "what", text), element("span", "aside", remark));
  if (action) row.addEventListener("click", action);
  return row;
}

function description(node) {
  const facts = colourings
    .filter(({ codes }) => codes[node] >= 0)
    .map(({ name, values, codes }) => [name, values[codes[node]]]);
  if (data.names?.[node]) facts.unshift(["Id", data.ids[node]]);
  const line = element("p", "aside");
  for (const [at, [name, value]] of facts.entries()) {
    const fact = element("span", "fact");
    fact.append(usersText("span", "", name), ": ", usersText("span", "", value));
    line.append(at ? " · " : "", fact);
  }
  return [usersText("p", "name", nameOf(node)), line];
}
