// Mouse, touch and keys on the map.

const HIT_RADIUS = { mouse: 10, touch: 20 }; // pixels by which a click may miss
const DRAG_THRESHOLD = { mouse: 4, touch: 10 }; // pixels that a pointer may move and still click
const KEY_PAN_PIXELS = 60;
const DOUBLE_CLICK_MS = 350;

const pointers = new Map();
let pointerType = "mouse";
let isDragging = false;

canvas.addEventListener("pointerdown", (event) => {
  if (event.button !== 0) return;
  canvas.setPointerCapture(event.pointerId);
  pointers.set(event.pointerId, [event.offsetX, event.offsetY]);
  pointerType = event.pointerType === "mouse" ? "mouse" : "touch";
  isDragging = pointers.size > 1;
});

canvas.addEventListener("pointermove", (event) => {
  const [x, y] = [event.offsetX, event.offsetY];
  if (!pointers.has(event.pointerId)) {
    const index = findWordAt(x, y, HIT_RADIUS.mouse);
    canvas.title = index === null ? "" : displayNames[index];
    canvas.style.cursor = index === null ? "" : "pointer";
    return;
  }
  const [lastX, lastY] = pointers.get(event.pointerId);
  isDragging ||= Math.hypot(x - lastX, y - lastY) > DRAG_THRESHOLD[pointerType];
  if (!isDragging) return;
  const otherPointer = [...pointers].find(([id]) => id !== event.pointerId)?.[1];
  pointers.set(event.pointerId, [x, y]);
  panView((x - lastX) / pointers.size, (y - lastY) / pointers.size);
  if (otherPointer) {
    const [oldDistance, newDistance] = [
      Math.hypot(lastX - otherPointer[0], lastY - otherPointer[1]),
      Math.hypot(x - otherPointer[0], y - otherPointer[1]),
    ];
    if (oldDistance && newDistance)
      zoomAt(newDistance / oldDistance, (x + otherPointer[0]) / 2, (y + otherPointer[1]) / 2);
  }
});

for (const type of ["pointerup", "pointercancel"])
  canvas.addEventListener(type, (event) => pointers.delete(event.pointerId));

canvas.addEventListener("click", (event) => {
  if (!isDragging) updateSelection({ word: findWordAt(event.offsetX, event.offsetY, HIT_RADIUS[pointerType]) });
});

canvas.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const speed = event.deltaMode ? 0.06 : event.ctrlKey ? 0.01 : 0.002; // lines, a trackpad's pinch, or pixels
    zoomAt(Math.exp(-event.deltaY * speed), event.offsetX, event.offsetY);
  },
  { passive: false },
);

// The first click of a double-click changes what is under the pointer, so the second is suppressed.
let lastClick = { timeStamp: -Infinity };
document.addEventListener(
  "click",
  (event) => {
    if (event.detail === 0 || event.target.closest("nav, input")) return; // A key's click has no detail.
    const isNear =
      Math.hypot(event.clientX - lastClick.clientX, event.clientY - lastClick.clientY) < DRAG_THRESHOLD.touch;
    if (isNear && (event.detail > 1 || event.timeStamp - lastClick.timeStamp < DOUBLE_CLICK_MS))
      event.stopPropagation();
    lastClick = event;
  },
  { capture: true },
);

const KEY_HANDLERS = {
  ArrowLeft: () => panView(KEY_PAN_PIXELS, 0),
  ArrowRight: () => panView(-KEY_PAN_PIXELS, 0),
  ArrowUp: () => panView(0, KEY_PAN_PIXELS),
  ArrowDown: () => panView(0, -KEY_PAN_PIXELS),
  "+": () => zoomAt(2),
  "=": () => zoomAt(2),
  "-": () => zoomAt(0.5),
  0: () => updateView(INITIAL_VIEW),
  Enter: () => updateSelection({ word: findWordAt(canvas.clientWidth / 2, canvas.clientHeight / 2, Infinity) }),
};
getElement("zoom-in").addEventListener("click", KEY_HANDLERS["+"]);
getElement("zoom-out").addEventListener("click", KEY_HANDLERS["-"]);
getElement("reset").addEventListener("click", KEY_HANDLERS[0]);

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.isComposing || event.ctrlKey || event.metaKey || event.altKey) return;
  const isOnButton = event.target.closest("nav") && event.key !== "Enter";
  const isOnMap = event.target === canvas || event.target === document.body || isOnButton;
  if (event.key === "Escape") updateSelection(selection.word === null ? { group: null } : { word: null });
  else if (event.key === "/" && event.target !== searchInput) searchInput.focus();
  else if (isOnMap && event.key in KEY_HANDLERS) KEY_HANDLERS[event.key]();
  else return;
  event.preventDefault();
});
