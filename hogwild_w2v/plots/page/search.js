// The search box and its suggestions.

const searchInput = getElement("search");
let suggestions = [];
let activeIndex = -1; // the suggestion that Enter accepts, if any

const quoteForShell = (text) => (/^[\p{L}\p{N}_.-]+$/u.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`);

function updateSuggestions() {
  const input = searchInput.value.trim();
  if (!input) return closeSuggestions();
  let candidates = findMatches(input);
  const bestRank = candidates[0]?.rank ?? Infinity;
  // Enter completes a prefix, except of an id: sku4 and sku41 are different items.
  const isUnambiguous = bestRank <= RANK_NORMALIZED || (bestRank < RANK_SUBSTRING && !/\d$/.test(input));
  if (bestRank >= RANK_SUBSTRING) candidates = [...findFuzzyMatches(input), ...candidates];
  suggestions = [...new Set(candidates.map(({ index }) => index))].slice(0, MAX_SUGGESTIONS);
  let message = [];
  if (!suggestions.length) {
    const flag = createElement("code", {}, `--include=${quoteForShell(input)}`);
    message = [" is not on this map. If the model has it, make the page again with ", flag];
  } else if (!isUnambiguous) {
    message = [" is not on this map. Did you mean:"];
  }
  getElement("search-status").replaceChildren(
    ...(message.length ? ["“", createElement("bdi", {}, input), "”", ...message] : []),
  );
  const rows = suggestions.map((index, position) =>
    createRow("li", describeWord(index), {
      id: `suggestion-${position}`,
      role: "option",
      onclick: () => acceptSuggestion(index),
    }),
  );
  getElement("suggestions").replaceChildren(...rows);
  getElement("results").hidden = false;
  searchInput.ariaExpanded = true;
  activateSuggestion(isUnambiguous ? 0 : -1);
}

function activateSuggestion(position) {
  activeIndex = position;
  const rows = [...getElement("suggestions").children];
  rows.forEach((option, position) => (option.ariaSelected = position === activeIndex));
  searchInput.setAttribute("aria-activedescendant", rows[activeIndex]?.id ?? "");
  rows[activeIndex]?.scrollIntoView({ block: "nearest" });
}

function closeSuggestions() {
  suggestions = [];
  getElement("results").hidden = true;
  searchInput.ariaExpanded = false;
  activateSuggestion(-1);
}

function resetSearchInput(word) {
  searchInput.value = word === null ? "" : displayNames[word];
  closeSuggestions();
  if (document.activeElement === searchInput) searchInput.select(); // so that typing starts a new search
}

function acceptSuggestion(index) {
  if (matchMedia("(pointer: coarse)").matches) searchInput.blur(); // A phone's keyboard would hide the result.
  navigateToWord(index);
}

searchInput.addEventListener("input", updateSuggestions);
searchInput.addEventListener("focus", () => searchInput.select());
searchInput.addEventListener("keydown", (event) => {
  if (event.isComposing) return;
  const isOpen = !getElement("results").hidden;
  if (event.key === "Enter") {
    if (activeIndex >= 0) acceptSuggestion(suggestions[activeIndex]);
    else if (!isOpen && selection.word !== null && searchInput.value === displayNames[selection.word])
      acceptSuggestion(selection.word);
    else updateSuggestions();
  } else if (event.key === "ArrowDown" || event.key === "ArrowUp") {
    const next = event.key === "ArrowDown" ? activeIndex + 1 : Math.max(0, activeIndex) - 1;
    if (!isOpen) updateSuggestions();
    else if (suggestions.length) activateSuggestion((next + suggestions.length) % suggestions.length);
  } else if (event.key === "Escape" && isOpen) resetSearchInput(selection.word);
  else return;
  event.preventDefault();
});

// A click on a suggestion leaves the focus in the box. The message above them can be selected and copied.
getElement("suggestions").addEventListener("mousedown", (event) => event.preventDefault());
for (const type of ["pointerdown", "focusin"]) {
  document.addEventListener(type, (event) => event.target.closest?.("header") || closeSuggestions());
}
