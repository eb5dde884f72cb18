// The chosen node and its neighbours, the tooltip, and the ways back from a choice.

const explorer = byId("explorer");
// Where the focus goes when the panel closes.
let opener = stage;

const nameCounts = new Map();
for (const name of data.names ?? []) if (name) nameCounts.set(name, (nameCounts.get(name) ?? 0) + 1);
const idIfNameIsShared = (node) => nameCounts.get(data.names?.[node]) > 1 && data.ids[node];

// The tags are what tells the node from others of its name.
function nodeEntry(node, remark, tags) {
  const row = entry(state.colouring.colourOf(node), nameOf(node), remark, (event) => {
    // After a tap, the search would bring up a phone's keyboard.
    if (byId("matches").contains(row)) opener = event.detail ? stage : byId("search");
    else if (byId("hubs").contains(row)) opener = row;
    byId("matches").hidden = true;
    choose(node);
    centreOn(node);
    byId("node").focus({ preventScroll: true });
    for (const part of [explorer.offsetHeight <= innerHeight ? explorer : stage, byId("node"), byId("about")]) {
      part.scrollIntoView({ block: "nearest" });
    }
  });
  if (tags.some(Boolean)) row.lastChild.before(usersText("span", "tag", tags.filter(Boolean).join(" ")));
  row.addEventListener("pointerenter", (event) => event.pointerType === "mouse" && hover(node));
  row.addEventListener("pointerleave", () => hover(null));
  return row;
}

// Each choice is a step in the browser's history, so that Back returns to the one before.
function choose(node) {
  if (node !== state.chosen) history.pushState({ node }, "");
  showChoice(node);
}

function showChoice(node) {
  const hadFocus = byId("node").parentElement.contains(document.activeElement);
  state.chosen = node;
  byId("node").hidden = node === null;
  byId("invitation").hidden = node !== null;
  if (node !== null) {
    const neighbours = neighboursOf(node);
    byId("about").replaceChildren(...description(node));
    if (sides) byId("own-side").textContent = sideOf(node);
    byId("no-neighbours").hidden = neighbours.length > 0;
    byId("neighbours").replaceChildren(...neighbours.map((neighbour) => {
      const item = element("li", "");
      item.append(nodeEntry(neighbour.node, neighbour.cosine.toFixed(2), [idIfNameIsShared(neighbour.node)]));
      return item;
    }));
  }
  if (hadFocus) (node !== null ? byId("node") : opener.isConnected ? opener : stage).focus({ preventScroll: true });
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

function colourBy(colouring) {
  Object.assign(state, { colouring, singled: null });
  for (const [at, button] of colouringButtons.entries()) button.ariaPressed = colourings[at] === colouring;
  showLegend();
  byId("hubs").replaceChildren(
    ...data.hubs.map(([node, links]) => nodeEntry(node, grouped(links), [sideOf(node), idIfNameIsShared(node)])),
  );
  showChoice(state.chosen);
  redraw();
}

const colouringButtons = colourings.map((colouring) => {
  const button = usersText("button", "", colouring.name);
  button.addEventListener("click", () => colourBy(colouring));
  return button;
});
byId("colourings").append(...colouringButtons);
byId("close").addEventListener("click", () => choose(null));
colourBy(colourings[0]);

function followHistory() {
  // The history outlives the file, which may have been written again with fewer nodes.
  const node = history.state?.node ?? null;
  showChoice(node < nodes.count ? node : null);
  if (state.chosen !== null && view.zoom > 1) centreOn(node);
}
addEventListener("popstate", followHistory);
followHistory();

// Wherever the focus is, Escape undoes one thing: the search's list, the choice, or the class shown alone.
document.addEventListener("keydown", (event) => {
  if (event.key !== "Escape") return;
  if (!byId("matches").hidden) {
    byId("search").focus();
    byId("matches").hidden = true;
  } else if (state.chosen !== null) choose(null);
  else if (state.singled !== null) single(null);
  else return;
  event.preventDefault();
});

// The first click changes what is under the pointer, so the second of a double click must do nothing.
for (const kind of ["mousedown", "click"]) {
  explorer.addEventListener(kind, (event) => {
    if (event.detail < 2 || event.target.closest(".zoom, input, #about")) return;
    event.preventDefault();
    event.stopPropagation();
  }, { capture: true });
}
