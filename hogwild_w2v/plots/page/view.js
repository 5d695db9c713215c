// The viewport: pan and zoom.

const canvas = getElement("map");
const INITIAL_VIEW = { x: 0.5, y: 0.5, zoom: 1 };
const [MIN_ZOOM, MAX_ZOOM] = [0.5, 400];
const FIT_MARGIN = { x: 60, y: 30 }; // pixels, which also keep a fitted word clear of the zoom buttons

const view = { ...INITIAL_VIEW }; // the map point at the centre
const pixelX = new Float32Array(wordIndices.length); // in pixels, as last drawn
const pixelY = new Float32Array(wordIndices.length);

const getScaleX = (zoom = view.zoom) => 0.9 * canvas.clientWidth * zoom;
const getScaleY = (zoom = view.zoom) => 0.9 * canvas.clientHeight * zoom;

function projectPoints() {
  const [centerX, centerY, scaleX, scaleY] = [
    canvas.clientWidth / 2,
    canvas.clientHeight / 2,
    getScaleX(),
    getScaleY(),
  ];
  for (const index of wordIndices) {
    pixelX[index] = centerX + (data.x[index] - view.x) * scaleX;
    pixelY[index] = centerY - (data.y[index] - view.y) * scaleY;
  }
}

function updateView(changes) {
  Object.assign(view, changes);
  scheduleDraw();
}

function panView(deltaX, deltaY) {
  updateView({ x: clamp(view.x - deltaX / getScaleX(), 0, 1), y: clamp(view.y + deltaY / getScaleY(), 0, 1) });
}

function zoomAt(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
  const zoom = clamp(view.zoom * factor, MIN_ZOOM, MAX_ZOOM);
  const shift = 1 - zoom / view.zoom; // keeps the point under the pointer in place
  view.zoom = zoom;
  panView((x - canvas.clientWidth / 2) * shift, (y - canvas.clientHeight / 2) * shift);
}

// Fit the viewport to `words`. The zoom is capped so that their surroundings stay visible.
function fitView(words) {
  const [[left, right], [bottom, top]] = [data.x, data.y].map((axis) =>
    words.reduce(
      ([minimum, maximum], index) => [Math.min(minimum, axis[index]), Math.max(maximum, axis[index])],
      [1, 0],
    ),
  );
  const zoom = Math.min(
    Math.max(1, canvas.clientWidth - 2 * FIT_MARGIN.x) / ((right - left) * getScaleX(1)),
    Math.max(1, canvas.clientHeight - 2 * FIT_MARGIN.y) / ((top - bottom) * getScaleY(1)),
    Math.max(2, Math.sqrt(wordIndices.length) / 5),
  );
  updateView({ x: (left + right) / 2, y: (bottom + top) / 2, zoom: Math.max(MIN_ZOOM, zoom) });
}
