// The legend, the tooltip and the chosen node's neighbours.

const MOST_IN_LEGEND = 300;

function showLegend() {
  const { values, counts, colours, known, ordered, remarks } = state.colouring;
  const rows = ordered ? rampRows() : values.slice(0, MOST_IN_LEGEND).map((value, code) => {
    const text = remarks?.[code] ? `${value} · ${remarks[code]}` : value;
    const row = entry(colours[code], text, grouped(counts[code]), () => {
      state.singled = state.singled === code ? null : code;
      for (const other of rows) other.ariaPressed = other === row && state.singled !== null;
      redraw();
    });
    row.ariaPressed = false;
    return row;
  });
  const rest = [];
  if (!ordered && values.length > MOST_IN_LEGEND) {
    rest.push(entry(OTHER, `${grouped(values.length - MOST_IN_LEGEND)} rarer values`, ""));
  }
  if (known < nodes.count) rest.push(entry(MISSING, "none", grouped(nodes.count - known)));
  byId("legend").replaceChildren(...rows, ...rest);
}

function rampRows() {
  const { title, values, counts, known } = state.colouring;
  const ramp = element("div", "ramp");
  ramp.style.background = `linear-gradient(to right, ${RAMP})`;
  let below = 0;
  const median = counts.findIndex((count) => (below += count) >= known / 2);
  const ticks = element("p", "caption");
  ticks.append(...[values[0], `median ${values[median]}`, values.at(-1)].map((text) => element("span", "", text)));
  return [element("p", "caption", `${title}, coloured by rank`), ramp, ticks];
}

function colourBy(colouring) {
  Object.assign(state, { colouring, singled: null });
  for (const [at, button] of colouringButtons.entries()) button.ariaPressed = colourings[at] === colouring;
  showLegend();
  byId("hubs").replaceChildren(...data.hubs.map(([node, links]) => nodeEntry(node, grouped(links))));
  choose(state.chosen);
  redraw();
}

function nodeEntry(node, remark) {
  const row = entry(state.colouring.colourOf(node), nameOf(node), remark, () => {
    byId("matches").hidden = true;
    choose(node);
    centreOn(node);
    byId("node").focus({ preventScroll: true });
  });
  row.addEventListener("pointerenter", (event) => event.pointerType === "mouse" && hover(node));
  row.addEventListener("pointerleave", () => hover(null));
  return row;
}

function choose(node) {
  state.chosen = node;
  byId("node").hidden = node === null;
  byId("invitation").hidden = node !== null;
  if (node !== null) {
    byId("about").replaceChildren(...description(node));
    byId("neighbours").replaceChildren(...neighboursOf(node).map((neighbour) => {
      const item = element("li", "");
      item.append(nodeEntry(neighbour.node, neighbour.cosine.toFixed(2)));
      return item;
    }));
  }
  hover(null);
}

function hover(node) {
  const tip = byId("tip");
  state.hovered = node;
  tip.hidden = node === null;
  stage.classList.toggle("pointing", node !== null);
  if (node !== null) {
    tip.replaceChildren(...description(node));
    const beside = (at, size, room) => Math.max(at + 14 + size < room ? at + 14 : Math.min(at, room) - 14 - size, 4);
    tip.style.left = `${beside(screenX(node), tip.offsetWidth, view.width)}px`;
    tip.style.top = `${beside(screenY(node), tip.offsetHeight, view.height)}px`;
  }
  drawMarks();
}

const colouringButtons = colourings.map((colouring) => {
  const button = element("button", "", colouring.title);
  button.addEventListener("click", () => colourBy(colouring));
  return button;
});
byId("colourings").append(...colouringButtons);
byId("close").addEventListener("click", () => choose(null));
colourBy(colourings[0]);
