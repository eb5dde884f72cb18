// The legend, which says what the colours mean and shows one class alone.

const MOST_IN_LEGEND = 300;

function showLegend() {
  const { name, values, counts, colourAt, known, ordered, hubs } = state.colouring;
  const rows = ordered ? rampRows() : values.slice(0, MOST_IN_LEGEND).map((value, code) => {
    const hub = data.names?.[hubs?.[code]];
    const toggle = () => single(state.singled === code ? null : code);
    const row = entry(colourAt(code), hub || value, grouped(counts[code]), toggle);
    if (hub) row.firstChild.after(element("span", "lead", `${value} · around `));
    row.ariaPressed = false;
    return row;
  });
  const rest = [];
  if (!ordered && values.length > MOST_IN_LEGEND) {
    rest.push(entry(OTHER, `${grouped(values.length - MOST_IN_LEGEND)} rarer values`, ""));
  }
  if (known < nodes.count) rest.push(entry(MISSING, "none", grouped(nodes.count - known)));
  byId("legend-name").textContent = name;
  byId("legend-unit").textContent = ordered ? "by rank" : "nodes";
  byId("legend").replaceChildren(...rows, ...rest);
}

function rampRows() {
  const { values, counts, known } = state.colouring;
  const ramp = element("div", "ramp");
  ramp.style.background = `linear-gradient(to right, ${RAMP})`;
  let below = 0;
  const median = counts.findIndex((count) => (below += count) >= known / 2);
  const ticks = element("p", "caption");
  ticks.append(...[values[0], `median ${values[median]}`, values.at(-1)].map((text) => element("span", "", text)));
  return [ramp, ticks];
}

function single(code) {
  state.singled = code;
  for (const [at, row] of byId("legend").querySelectorAll("button").entries()) {
    row.ariaPressed = at === code;
    row.firstChild.style.background = state.colouring.colourAt(at);
  }
  redraw();
}
