// Mouse, fingers and keys on the map.

const pointers = new Map();
let travelled = 0;

function pointOf(event) {
  const box = byId("dots").getBoundingClientRect();
  return { x: event.clientX - box.left, y: event.clientY - box.top };
}

const isOnButton = (event) => event.target.closest("button") !== null;

stage.addEventListener("pointerdown", (event) => {
  if (isOnButton(event) || event.button) return;
  // A second finger makes it a pinch, never a tap.
  travelled = pointers.size ? Infinity : 0;
  pointers.set(event.pointerId, pointOf(event));
  stage.setPointerCapture(event.pointerId);
});

stage.addEventListener("pointermove", (event) => {
  const now = pointOf(event);
  const before = pointers.get(event.pointerId);
  if (!before) return hover(isOnButton(event) ? null : nodeAt(now.x, now.y, 6));
  const other = [...pointers.values()].find((point) => point !== before);
  const apart = (first, second) => Math.hypot(first.x - second.x, first.y - second.y);
  pointers.set(event.pointerId, now);
  travelled += apart(now, before);
  if (travelled < 5) return;
  hover(null);
  panBy((now.x - before.x) / pointers.size, (now.y - before.y) / pointers.size);
  if (other) zoomBy((apart(now, other) + 1) / (apart(before, other) + 1), (now.x + other.x) / 2, (now.y + other.y) / 2);
});

for (const kind of ["pointerup", "pointercancel"]) {
  stage.addEventListener(kind, (event) => pointers.delete(event.pointerId));
}

// A click beside the dots keeps the choice, since it may be the first of a double click.
stage.addEventListener("click", (event) => {
  if (isOnButton(event) || travelled >= 5) return;
  const { x, y } = pointOf(event);
  const node = nodeAt(x, y, matchMedia("(pointer: coarse)").matches || event.pointerType === "touch" ? 18 : 6);
  if (node === null) return;
  opener = stage;
  choose(node);
});
stage.addEventListener("pointerleave", () => hover(null));

// The browser would take a pinch that drifts up or down for a scroll.
stage.addEventListener("touchmove", (event) => event.touches.length > 1 && event.preventDefault(), { passive: false });

stage.addEventListener("dblclick", (event) => {
  const { x, y } = pointOf(event);
  if (!isOnButton(event)) zoomBy(2, x, y);
});

stage.addEventListener("wheel", (event) => {
  // A reader who only scrolls past the map is not caught by it. A trackpad's pinch sets ctrlKey.
  if (!(event.ctrlKey || event.metaKey || stage.contains(document.activeElement))) return;
  if (view.zoom === 1 && event.deltaY > 0 && !event.ctrlKey) return;
  event.preventDefault();
  const { x, y } = pointOf(event);
  const pixels = event.deltaY * (event.deltaMode ? 30 : 1) * (event.ctrlKey ? 4 : 1);
  hover(null);
  zoomBy(Math.exp(-Math.min(Math.max(pixels, -150), 150) / 350), x, y);
}, { passive: false });

const KEYS = {
  ArrowLeft: () => panBy(60, 0),
  ArrowRight: () => panBy(-60, 0),
  ArrowUp: () => panBy(0, 60),
  ArrowDown: () => panBy(0, -60),
  "+": () => zoomBy(1.6),
  "=": () => zoomBy(1.6),
  "-": () => zoomBy(1 / 1.6),
  0: () => moveTo(0, 0, 1),
};
stage.addEventListener("keydown", (event) => {
  if (!Object.hasOwn(KEYS, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  hover(null);
  KEYS[event.key]();
});
for (const [id, key] of [["zoom-in", "+"], ["zoom-out", "-"], ["zoom-reset", "0"]]) {
  byId(id).addEventListener("click", KEYS[key]);
}
