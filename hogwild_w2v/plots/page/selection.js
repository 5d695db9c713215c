// Selection changes. The URL fragment always holds the selection, so history, reloads and shared links work.

function applySelection({ word, group }) {
  if (word !== selection.word) renderNeighbors(word);
  Object.assign(selection, { word, group });
  resetSearchInput(word);
  legendButtons.forEach((button, position) => (button.ariaPressed = position === group));
  document.title = word === null ? data.title : `${displayNames[word]} · ${data.title}`;
  scheduleDraw();
}

function updateSelection(changes) {
  const { word, group } = { ...selection, ...changes };
  if (word !== selection.word || group !== selection.group) {
    const parameters = new URLSearchParams();
    if (word !== null) parameters.set("word", data.words[word]);
    if (group !== null) parameters.set("group", data.groupNames[group]);
    history.pushState(null, "", `#${parameters}`);
  }
  applySelection({ word, group });
}

function navigateToWord(word) {
  updateSelection({ word });
  fitView(getHighlightedWords());
}

function restoreFromUrl() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  const findParameterIndex = (list, key) =>
    list.includes(parameters.get(key)) ? list.indexOf(parameters.get(key)) : null;
  applySelection({ word: findParameterIndex(data.words, "word"), group: findParameterIndex(data.groupNames, "group") });
  if (selection.word !== null) fitView(getHighlightedWords());
  else if (selection.group !== null) fitView(groupMembers[selection.group + 1]);
  else updateView(INITIAL_VIEW);
  if (selection.word === null && parameters.has("word")) {
    searchInput.value = parameters.get("word").slice(0, searchInput.maxLength);
    updateSuggestions();
  }
}

window.addEventListener("popstate", restoreFromUrl);
restoreFromUrl();
