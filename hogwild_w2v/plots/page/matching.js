// Matching search input to words.

const MAX_SUGGESTIONS = 8;
const [RANK_EXACT, RANK_NORMALIZED, RANK_PREFIX, RANK_TERM_PREFIXES, RANK_SUBSTRING] = [0, 1, 2, 3, 4]; // best first

const normalizeText = (text) =>
  text
    .normalize("NFKD")
    .replace(/[\u0300-\u036f]/g, "")
    .toLowerCase();
const splitTerms = (text) => text.split(/[\s_,;:/()-]+/).filter(Boolean);
let searchIndex = null; // built on the first search, to keep page load fast

function getSearchIndex() {
  return (searchIndex ??= wordIndices.map((index) => {
    const spellings = [...new Set([displayNames[index], data.words[index]])].map(normalizeText);
    return { index, spellings, wordTerms: spellings.flatMap(splitTerms) };
  }));
}

// Return `{ index, rank }` of the best entries by `getRank`, which returns Infinity to exclude an entry.
function rankEntries(getRank) {
  const results = getSearchIndex().map((entry) => ({ index: entry.index, rank: getRank(entry) }));
  return results
    .filter(({ rank }) => rank < Infinity)
    .sort((a, b) => a.rank - b.rank)
    .slice(0, MAX_SUGGESTIONS);
}

function findMatches(input) {
  const query = normalizeText(input);
  const terms = splitTerms(query);
  return rankEntries(({ index, spellings, wordTerms }) => {
    if (displayNames[index] === input || data.words[index] === input) return RANK_EXACT;
    if (spellings.includes(query)) return RANK_NORMALIZED;
    if (spellings.some((spelling) => spelling.startsWith(query))) return RANK_PREFIX;
    if (terms.length && terms.every((term) => wordTerms.some((wordTerm) => wordTerm.startsWith(term))))
      return RANK_TERM_PREFIXES;
    return spellings.some((spelling) => spelling.includes(query)) ? RANK_SUBSTRING : Infinity;
  });
}

function findFuzzyMatches(input) {
  const terms = splitTerms(normalizeText(input));
  if (!terms.length) return [];
  return rankEntries(({ wordTerms }) => {
    let totalDistance = 0;
    for (const term of terms) {
      totalDistance += wordTerms.reduce(
        (minDistance, wordTerm) => Math.min(minDistance, computeEditDistance(term, wordTerm)),
        Infinity,
      );
      if (totalDistance === Infinity) break;
    }
    return totalDistance;
  });
}

// Return the edit distance with transpositions, or Infinity if it is too large for a typing error.
function computeEditDistance(input, word) {
  if (input === word) return 0;
  // Input with a digit is probably an id, which must match exactly.
  const maxDistance = input.length < 3 || /\d/.test(input) ? 0 : input.length < 6 ? 1 : 2;
  if (Math.abs(input.length - word.length) > maxDistance) return Infinity;
  let [secondLastRow, lastRow] = [[], [...Array(word.length + 1).keys()]];
  for (let i = 1; i <= input.length; i++) {
    const row = [i];
    for (let j = 1; j <= word.length; j++) {
      const isTransposed = i > 1 && j > 1 && input[i - 1] === word[j - 2] && input[i - 2] === word[j - 1];
      const substitutionCost = lastRow[j - 1] + (input[i - 1] !== word[j - 1]);
      row[j] = Math.min(
        lastRow[j] + 1,
        row[j - 1] + 1,
        substitutionCost,
        isTransposed ? secondLastRow[j - 2] + 1 : Infinity,
      );
    }
    if (Math.min(...row) > maxDistance) return Infinity;
    [secondLastRow, lastRow] = [lastRow, row];
  }
  return lastRow[word.length] <= maxDistance ? lastRow[word.length] : Infinity;
}
