// Rendering the map on the canvas.

const darkMode = matchMedia("(prefers-color-scheme: dark)");
// Indexed by group + 1. Ungrouped words come first, so they are drawn beneath the others.
const groupMembers = [-1, ...data.groupNames.keys()].map(() => []);
for (const index of wordIndices) groupMembers[data.groups[index] + 1].push(index);
let isDrawPending = false;

function scheduleDraw() {
  if (!isDrawPending) requestAnimationFrame(draw);
  isDrawPending = true;
}

function getTheme() {
  const style = getComputedStyle(canvas);
  const colors = ["background", "foreground", "muted", "neutral", "accent"].map((name) => [
    name,
    style.getPropertyValue(`--${name}`),
  ]);
  return { ...Object.fromEntries(colors), groups: darkMode.matches ? data.darkColours : data.colours };
}

function draw() {
  isDrawPending = false;
  const [width, height, pixelRatio] = [canvas.clientWidth, canvas.clientHeight, window.devicePixelRatio];
  if (canvas.width !== Math.round(width * pixelRatio) || canvas.height !== Math.round(height * pixelRatio)) {
    [canvas.width, canvas.height] = [Math.round(width * pixelRatio), Math.round(height * pixelRatio)];
  }
  context.setTransform(pixelRatio, 0, 0, pixelRatio, 0, 0);
  context.clearRect(0, 0, width, height);
  const isVisible = (index) =>
    pixelX[index] >= 0 && pixelX[index] < width && pixelY[index] >= 0 && pixelY[index] < height;
  const theme = getTheme();
  projectPoints();
  layOutLabels(isVisible, width, height);
  drawDots(theme, isVisible);
  drawHighlights(theme);
  drawLabels(theme);
}

function drawDots(theme, isVisible) {
  const size = clamp(Math.sqrt((view.zoom * 30000) / wordIndices.length), 2, 6);
  const drawGroup = (group, color, sideLength, opacity) => {
    Object.assign(context, { fillStyle: color, globalAlpha: opacity });
    for (const index of groupMembers[group + 1]) {
      // Squares, because tens of thousands of arcs are too slow for interactive panning.
      if (isVisible(index))
        context.fillRect(pixelX[index] - sideLength / 2, pixelY[index] - sideLength / 2, sideLength, sideLength);
    }
  };
  const isMostlyUngrouped = groupMembers[0].length > wordIndices.length / 2;
  const opacity = selection.word === null && selection.group === null ? 0.85 : 0.4;
  drawGroup(-1, theme.neutral, size, opacity);
  theme.groups.forEach((color, group) => {
    drawGroup(group, selection.group === null ? color : theme.neutral, isMostlyUngrouped ? size + 2 : size, opacity);
  });
  if (selection.group !== null) drawGroup(selection.group, theme.groups[selection.group], size + 2, 1);
  context.globalAlpha = 1;
}

function drawLine(fromIndex, x, y, color) {
  Object.assign(context, { strokeStyle: color, lineWidth: 1, globalAlpha: 0.5 });
  context.beginPath();
  context.moveTo(pixelX[fromIndex], pixelY[fromIndex]);
  context.lineTo(x, y);
  context.stroke();
  context.globalAlpha = 1;
}

function drawHighlights(theme) {
  for (const { index, left, centerY, size, isBold } of labels) {
    if (isBold) drawLine(index, clamp(pixelX[index], left - 2, left + size + 2), centerY, theme.muted);
  }
  for (const index of getHighlightedWords().reverse()) {
    drawLine(selection.word, pixelX[index], pixelY[index], theme.accent);
    context.beginPath();
    context.arc(pixelX[index], pixelY[index], index === selection.word ? 6 : 4, 0, 2 * Math.PI);
    context.fillStyle = index === selection.word ? theme.foreground : theme.accent;
    context.fill();
  }
}

function drawLabels(theme) {
  Object.assign(context, { textBaseline: "middle", strokeStyle: theme.background, lineWidth: 3, lineJoin: "round" });
  for (const { index, left, centerY, size, isBold } of labels) {
    const groupColor = selection.word === null || selection.group !== null ? theme.groups[data.groups[index]] : null;
    context.fillStyle =
      index === selection.word ? theme.foreground : isBold ? theme.accent : (groupColor ?? theme.muted);
    context.font = isBold ? BOLD : FONT;
    context.strokeText(getLabelText(index), left, centerY, size);
    context.fillText(getLabelText(index), left, centerY, size);
  }
}

new ResizeObserver(scheduleDraw).observe(canvas);
darkMode.addEventListener("change", scheduleDraw);
