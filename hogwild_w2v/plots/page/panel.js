// The lists beside the map.

function createElement(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function createRow(tag, { group, name, detail = "", figure = "" }, properties) {
  const swatch = createElement("span", { className: "swatch" });
  swatch.style.setProperty("--light", data.colours[group] ?? "");
  swatch.style.setProperty("--dark", data.darkColours[group] ?? "");
  const text = [
    createElement("bdi", { className: "name" }, name),
    " ",
    createElement("bdi", { className: "detail" }, detail),
  ];
  const cells = [swatch, createElement("span", {}, ...text), createElement("span", { className: "figure" }, figure)];
  return createElement(tag, { className: "row", ...properties }, ...cells);
}

const describeWord = (index) => ({
  group: data.groups[index],
  name: displayNames[index],
  detail: getSecondaryId(index),
});

function renderNeighbors(word) {
  const hadFocus = getElement("selection").contains(document.activeElement);
  getElement("selection").hidden = word === null;
  if (word !== null) {
    const group = data.clustered ? "" : data.groupNames[data.groups[word]];
    getElement("selected").textContent = displayNames[word];
    getElement("selected-details").textContent = [getSecondaryId(word), group].filter(Boolean).join(" · ");
    const rows = data.neighbours[word].map((neighbor, rank) =>
      createRow(
        "button",
        { ...describeWord(neighbor), figure: data.cosines[word][rank].toFixed(3) },
        { onclick: () => navigateToWord(neighbor) },
      ),
    );
    getElement("neighbours").replaceChildren(...rows.map((button) => createElement("li", {}, button)));
  }
  if (hadFocus)
    (word === null ? canvas : getElement("neighbours").querySelector("button")).focus({ preventScroll: true });
  getElement("panel").scrollTop = 0;
}

function toggleGroup(group) {
  updateSelection({ group: group === selection.group ? null : group });
  if (selection.group !== null) fitView(groupMembers[group + 1]);
}

const legendButtons = data.groupNames.map((name, group) =>
  createRow(
    "button",
    { group, name, figure: formatCount(groupMembers[group + 1].length) },
    { onclick: () => toggleGroup(group) },
  ),
);
getElement("legend").append(...legendButtons.map((button) => createElement("li", {}, button)));
getElement("legend-title").textContent = data.legendTitle;
getElement("title").textContent = data.title;
const noun = data.names ? "items" : "words";
getElement("about").textContent = `${formatCount(wordIndices.length)} ${noun} on this map.`;
