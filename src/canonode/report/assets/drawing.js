// The map's two canvases: all dots below, and the chosen and hovered ones above.

const stage = byId("stage");
// Places lie within -1 and 1. The view's x and y are the place at its centre.
const view = { x: 0, y: 0, zoom: 1, width: 0, height: 0, scaleX: 1, scaleY: 1 };
const MOST_ZOOM = 200;
const MARGIN = 28;
const MOST_STRETCH = 1.45;

const screenX = (node) => view.width / 2 + (nodes.places[2 * node] - view.x) * view.scaleX * view.zoom;
const screenY = (node) => view.height / 2 + (nodes.places[2 * node + 1] - view.y) * view.scaleY * view.zoom;
const isShown = (node) => state.singled === null || state.colouring.codes[node] === state.singled;

// Files are often sorted by class, and the last class must not cover the others.
const drawingOrder = Array.from({ length: nodes.count }, (_, node) => node).sort(
  (first, second) => ((first * 0.618034) % 1) - ((second * 0.618034) % 1),
);

function dotRadius() {
  const room = Math.sqrt((view.width * view.height) / nodes.count);
  return Math.min(Math.max(0.65 * Math.sqrt(room), 1) * view.zoom ** 0.35, 6);
}

function cleared(id) {
  const canvas = byId(id);
  const [width, height] = [view.width, view.height].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.clearRect(0, 0, view.width, view.height);
  return pen;
}

function disc(pen, x, y, radius, colour) {
  pen.fillStyle = colour;
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  pen.fill();
}

function square(pen, x, y, radius, colour) {
  pen.fillStyle = colour;
  pen.fillRect(x - 0.9 * radius, y - 0.9 * radius, 1.8 * radius, 1.8 * radius);
}

function drawDots(shape = disc) {
  const pen = cleared("dots");
  const radius = dotRadius();
  const drawEach = (wanted, colourOf) => {
    for (const node of drawingOrder) {
      const x = screenX(node);
      const y = screenY(node);
      const isInside = x > -radius && y > -radius && x < view.width + radius && y < view.height + radius;
      if (isInside && wanted(node)) shape(pen, x, y, radius, colourOf(node));
    }
  };
  const { codes, colourOf } = state.colouring;
  pen.globalAlpha = 0.85;
  drawEach((node) => !isShown(node), () => "#e6e9ee");
  drawEach((node) => isShown(node) && codes[node] < 0, colourOf);
  drawEach((node) => isShown(node) && codes[node] >= 0, colourOf);
}

function drawMarks() {
  const pen = cleared("marks");
  const radius = Math.max(dotRadius(), 3);
  const mark = (node, size) => {
    disc(pen, screenX(node), screenY(node), size + 2.6, "#18212f");
    disc(pen, screenX(node), screenY(node), size + 1.2, "#fff");
    disc(pen, screenX(node), screenY(node), size, state.colouring.colourOf(node));
  };
  if (state.chosen !== null) {
    const neighbours = neighboursOf(state.chosen);
    pen.strokeStyle = "#18212f99";
    pen.beginPath();
    for (const { node } of neighbours) {
      pen.moveTo(screenX(state.chosen), screenY(state.chosen));
      pen.lineTo(screenX(node), screenY(node));
    }
    pen.stroke();
    for (const { node } of neighbours) mark(node, radius);
    mark(state.chosen, radius + 3.5);
  }
  if (state.hovered !== null) mark(state.hovered, radius + 2);
}

let isDrawingDue = false;
let finishing;
function redraw() {
  if (isDrawingDue) return;
  isDrawingDue = true;
  requestAnimationFrame(() => {
    isDrawingDue = false;
    // Squares are much quicker, so they stand in while a crowded map moves.
    const isCrowded = nodes.count > 5000 && view.zoom < 4;
    drawDots(isCrowded ? square : disc);
    clearTimeout(finishing);
    if (isCrowded) finishing = setTimeout(() => drawDots(), 200);
    drawMarks();
  });
}

function moveTo(x, y, zoom) {
  const within = (value, least, most) => Math.min(Math.max(value, least), most);
  Object.assign(view, { x: within(x, -1, 1), y: within(y, -1, 1), zoom: within(zoom, 1, MOST_ZOOM) });
  stage.classList.toggle("zoomed", view.zoom > 1);
  redraw();
}

function panBy(right, down) {
  moveTo(view.x - right / view.scaleX / view.zoom, view.y - down / view.scaleY / view.zoom, view.zoom);
}

// What is under the given point stays there.
function zoomBy(factor, x = view.width / 2, y = view.height / 2) {
  if (view.zoom * factor <= 1) return moveTo(0, 0, 1);
  const zoom = Math.min(view.zoom * factor, MOST_ZOOM);
  const shift = 1 / view.zoom - 1 / zoom;
  moveTo(
    view.x + ((x - view.width / 2) / view.scaleX) * shift,
    view.y + ((y - view.height / 2) / view.scaleY) * shift,
    zoom,
  );
}

function centreOn(node) {
  const zoom = Math.max(view.zoom, Math.sqrt(nodes.count / 400));
  if (zoom > 1.5 || view.zoom > 1) moveTo(nodes.places[2 * node], nodes.places[2 * node + 1], zoom);
}

function nodeAt(x, y, reach) {
  let found = null;
  let least = (reach + dotRadius()) ** 2;
  for (let node = 0; node < nodes.count; node++) {
    const distance = (screenX(node) - x) ** 2 + (screenY(node) - y) ** 2;
    if (distance < least && isShown(node)) [found, least] = [node, distance];
  }
  return found;
}

new ResizeObserver(() => {
  const [width, height] = [stage.clientWidth, stage.clientHeight];
  const [across, down] = [width / 2 - MARGIN, height / 2 - MARGIN];
  const [scaleX, scaleY] = [Math.min(across, down * MOST_STRETCH), Math.min(down, across * MOST_STRETCH)];
  Object.assign(view, { width, height, scaleX, scaleY });
  redraw();
}).observe(stage);
