"use strict";
// The page's data, and the selection. Words are identified by index, in descending order of frequency.
// Users' text reaches the page only through text nodes and fillText, so it stays text.

const getElement = (id) => document.getElementById(id);
const data = JSON.parse(getElement("data").textContent);
const displayNames = data.names ?? data.words;
const wordIndices = [...data.words.keys()];
const selection = { word: null, group: null };

const getHighlightedWords = () => (selection.word === null ? [] : [selection.word, ...data.neighbours[selection.word]]);
const getSecondaryId = (index) => (displayNames[index] === data.words[index] ? "" : data.words[index]);
const formatCount = (number) => number.toLocaleString("en");
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
