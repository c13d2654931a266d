"use strict";
// Shows the answers that pass the filters, a few at a time.
const AT_A_TIME = 20;
const MOST_OF_A_STUDENT = 500;
const [filters, search, question, risk, count, more] =
  ["filters", "search", "question", "risk", "count", "more"].map((id) => document.getElementById(id));
const plain = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();
const answers = [...document.querySelectorAll(".answer")].map((element) => ({
  element,
  searched: plain(element.querySelector(search.list ? ".student" : ".text").textContent),
}));
let limit = AT_A_TIME;

function hasRisk(data) {
  const [kind, bound] = risk.value.split(" ");
  if (kind === "over") return Number(data.risk) > Number(bound);
  if (kind === "within") return Number(data.risk) <= Number(bound);
  return kind === "" || kind in data;
}

// Whole words win, so that "s1" does not bring the answers of "s10".
function searchResults() {
  const words = plain(search.value).split(/[\s,]+/).filter(Boolean);
  const partly = answers.filter(({ searched }) => words.every((word) => searched.includes(word)));
  const wholly = partly.filter(({ searched }) => words.every((word) => searched.split(/[\s,]+/).includes(word)));
  const exactly = wholly.filter(({ searched }) => searched === plain(search.value));
  return search.list ? [exactly, wholly].find((found) => found.length) ?? partly : partly;
}

// The text of the noscript is the page's own markup, in which all that people wrote is already escaped.
function unpack(element) {
  const packed = element.querySelector("noscript");
  if (packed) packed.outerHTML = packed.textContent;
}

function show() {
  const found = searchResults().filter(
    ({ element: { dataset } }) => (question.value === "" || question.value === dataset.question) && hasRisk(dataset),
  );
  const oneStudent = search.list && found.every(({ searched }) => searched === found[0].searched);
  const shown = new Set(found.slice(0, oneStudent ? Math.max(limit, MOST_OF_A_STUDENT) : limit));
  for (const { element } of shown) unpack(element);
  for (const answer of answers) answer.element.classList.toggle("shown", shown.has(answer));
  count.textContent = `${found.length.toLocaleString("en")} of ${answers.length.toLocaleString("en")} answers`;
  more.hidden = shown.size === found.length;
}

filters.addEventListener("input", () => {
  limit = AT_A_TIME;
  show();
});
more.addEventListener("click", () => {
  limit *= 3;
  show();
});
filters.hidden = false;
show();
