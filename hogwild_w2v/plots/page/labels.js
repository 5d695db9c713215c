// Label layout and hit testing.

const context = canvas.getContext("2d");
const FONT = "12px system-ui, sans-serif";
const BOLD = "bold 13px system-ui, sans-serif";
const MAX_LABELS = 350;
const MAX_LABEL_LENGTH = 36;
const HALF_LINE_HEIGHT = 8; // pixels
const CELL_SIZE = 4; // pixels: the resolution of the occupancy grid

const labelWidths = new Float32Array(wordIndices.length);
const labelOrder = [...wordIndices].sort((a, b) => (data.groups[a] < 0) - (data.groups[b] < 0));
let labels = []; // as last drawn

function getLabelText(index) {
  const characters = [...displayNames[index].slice(0, 4 * MAX_LABEL_LENGTH)];
  return characters.length > MAX_LABEL_LENGTH
    ? `${characters.slice(0, MAX_LABEL_LENGTH - 1).join("")}…`
    : displayNames[index];
}

class OccupancyGrid {
  constructor(width, height) {
    Object.assign(this, { width, height, columns: Math.ceil(width / CELL_SIZE) + 1 });
    this.occupied = new Uint8Array(this.columns * (Math.ceil(height / CELL_SIZE) + 1));
  }

  isFree(left, top, right, bottom) {
    if (left < 0 || top < 0 || right > this.width || bottom > this.height) return false;
    for (let row = Math.floor(top / CELL_SIZE); row * CELL_SIZE < bottom; row++) {
      for (let column = Math.floor(left / CELL_SIZE); column * CELL_SIZE < right; column++) {
        if (this.occupied[row * this.columns + column]) return false;
      }
    }
    return true;
  }

  occupy(left, top, right, bottom) {
    const [first, last] = [
      Math.max(0, Math.floor(left / CELL_SIZE)),
      Math.min(this.columns, Math.ceil(right / CELL_SIZE)),
    ];
    for (let row = Math.max(0, Math.floor(top / CELL_SIZE)); row * CELL_SIZE < bottom; row++) {
      this.occupied.fill(1, row * this.columns + first, row * this.columns + last);
    }
  }

  tryOccupy(left, right, centerY) {
    const bounds = [left, centerY - HALF_LINE_HEIGHT, right, centerY + HALF_LINE_HEIGHT];
    if (!this.isFree(...bounds)) return false;
    this.occupy(...bounds);
    return true;
  }
}

// Words are labelled greedily in priority order wherever the grid is free, so zooming in reveals more.
function layOutLabels(isVisible, width, height) {
  const grid = new OccupancyGrid(width, height);
  const buttons = getElement("zoom");
  grid.occupy(buttons.offsetLeft, 0, width, buttons.offsetTop + buttons.offsetHeight);
  const highlightedWords = getHighlightedWords().filter(isVisible);
  for (const index of highlightedWords)
    grid.occupy(pixelX[index] - 4, pixelY[index] - 4, pixelX[index] + 4, pixelY[index] + 4);
  context.font = BOLD;
  labels = highlightedWords.flatMap((index) => layOutHighlightedLabel(grid, index) ?? []);
  context.font = FONT;
  const maxLabelCount = Math.min(MAX_LABELS, (width * height * Math.max(1, view.zoom)) / 5000);
  for (const index of selection.group === null ? labelOrder : groupMembers[selection.group + 1]) {
    if (labels.length >= maxLabelCount) break;
    if (!isVisible(index) || highlightedWords.includes(index)) continue;
    const size = (labelWidths[index] ||= context.measureText(getLabelText(index)).width);
    const [x, centerY] = [pixelX[index], pixelY[index]];
    // The occupied area includes the dot, so that no other label covers it.
    const left = grid.tryOccupy(x - 4, x + size + 8, centerY)
      ? x + 5
      : grid.tryOccupy(x - size - 8, x + 4, centerY) && x - 5 - size;
    if (left) labels.push({ index, left, centerY, size, isBold: false });
  }
}

// The label of the selected word or a neighbour moves vertically until it finds a free position.
function layOutHighlightedLabel(grid, index) {
  const size = Math.min(context.measureText(getLabelText(index)).width, grid.width - 8);
  const sides = [pixelX[index] + 11, pixelX[index] - 11 - size].map((left) => clamp(left, 3, grid.width - size - 3));
  for (let distance = 0; distance < grid.height; distance += CELL_SIZE) {
    for (const centerY of [pixelY[index] - distance, pixelY[index] + distance]) {
      const left = sides.find((side) => grid.tryOccupy(side - 2, side + size + 2, centerY));
      if (left !== undefined) return { index, left, centerY, size, isBold: true };
    }
  }
}

// Return the nearest word within `radius`, or null. Distances to labelled words are halved, since users aim at those.
function findWordAt(x, y, radius) {
  let [nearestIndex, minDistance] = [null, radius];
  const updateNearest = (index, distance) => {
    if (distance < minDistance) [nearestIndex, minDistance] = [index, distance];
  };
  for (const { index, left, centerY, size } of labels) {
    updateNearest(
      index,
      Math.hypot(x - clamp(x, left, left + size), Math.max(0, Math.abs(y - centerY) - HALF_LINE_HEIGHT)) / 2,
    );
    updateNearest(index, Math.hypot(pixelX[index] - x, pixelY[index] - y) / 2);
  }
  for (const index of wordIndices) updateNearest(index, Math.hypot(pixelX[index] - x, pixelY[index] - y));
  return nearestIndex;
}
