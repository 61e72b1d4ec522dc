// The claim browser. Text reaches the page only as text nodes, and only one page of claims is drawn.
"use strict";

const PAGE_SIZE = 20;
const FILTERS = ["gold", "verdict", "right", "outcome", "hops", "flip"];
const NAMES = new Map([["right true", "Right verdict"], ["right false", "Wrong or no verdict"]]);
const form = document.getElementById("filters");
const fields = form.elements;
const parsed = new Map();
let data, entry, rows, matches, start;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function openEntry() {
  const section = fields.entry.selectedOptions[0].parentElement.dataset.section;
  if (!parsed.has(section)) parsed.set(section, JSON.parse(document.getElementById(`data-${section}`).textContent));
  data = parsed.get(section);
  entry = data.entries[fields.entry.value];
  rows = Object.entries(entry.answers).map(([position, answer]) => ({ position, ...data.claims[position], ...answer }));
  for (const name of FILTERS) {
    const values = [...new Set(rows.map((row) => row[name]))].filter(Boolean).sort();
    const kept = values.includes(fields[name].value) ? fields[name].value : "";
    const options = values.map((value) => new Option(NAMES.get(`${name} ${value}`) ?? value, value));
    fields[name].replaceChildren(new Option("All", ""), ...options);
    fields[name].value = kept;
    fields[name].parentElement.hidden = !values.length;
  }
}

function filter() {
  const chosen = FILTERS.map((name) => [name, fields[name].value]).filter(([, value]) => value);
  const query = fields.search.value.trim();
  const words = query.normalize().toLowerCase().split(/\s+/).filter(Boolean);
  const found = (row) => {
    row.words ??= `${row.text} ${row.reasoning}`.normalize().toLowerCase();
    return words.every((word) => row.words.includes(word));
  };
  const kept = rows.filter((row) => chosen.every(([name, value]) => row[name] === value));
  const byId = kept.filter((row) => row.id === query);
  matches = words.length ? [...byId, ...kept.filter((row) => row.id !== query && found(row))] : kept;
  draw(0);
}

function sentences(owner, numbers, answer, hitName, inPrompt = []) {
  const items = numbers.map((number, index) => {
    const [title, line, text] = data.sentences[owner.corpus][number];
    const hit = answer.hits.includes(number);
    return element(
      "li",
      hit ? "hit" : "",
      element("small", "", `${inPrompt[index] ? `[${inPrompt[index]}] ` : ""}${title}, sentence ${line}`),
      hit && element("span", "tag good", hitName),
      !hit && answer.unseen.includes(number) && element("span", "tag bad", "not shown"),
      element("div", text ? "" : "hint", text ?? "The run's log has no text for this sentence."),
    );
  });
  return element("ul", "", ...items);
}

function goldSide(row) {
  const sets = row.sets.flatMap((numbers, index) => [
    element("h4", "", row.sets.length > 1 ? `Gold evidence, set ${index + 1} of ${row.sets.length}` : "Gold evidence"),
    sentences(entry, numbers, row, "cited"),
  ]);
  return element("div", "gold", element("p", "", "Gold", element("span", "tag", row.gold)), ...sets);
}

function answerSide(owner, answer) {
  const uncited = answer.shown.filter((number) => !answer.cited.includes(number));
  const inPrompt = uncited.map((number) => answer.shown.indexOf(number) + 1);
  const tone = { true: "good", false: "bad" }[answer.right] ?? "";
  return element(
    "div",
    "answer",
    element("p", "", owner.label, element("span", `tag ${tone}`, answer.verdict)),
    answer.cited.length && element("h4", "", "Cited"),
    answer.cited.length && sentences(owner, answer.cited, answer, "gold", answer.numbers),
    uncited.length && element("h4", "", "Shown, not cited"),
    uncited.length && element("div", "shown", sentences(owner, uncited, answer, "gold", inPrompt)),
    answer.reasoning && element("h4", "", "Reasoning"),
    answer.reasoning && element("pre", "", answer.reasoning),
  );
}

function card(row) {
  const baseline = row.flip && data.entries[entry.baseline];
  const facts = [`id ${row.id}`, row.hops && `${row.hops} hops`, row.speaker && `said by ${row.speaker}`];
  return element(
    "article",
    "",
    element("h3", "", row.text),
    element("small", "", facts.filter(Boolean).join(" · ")),
    row.outcome && element("span", `tag ${row.outcome === "Correct" ? "good" : "bad"}`, row.outcome),
    row.flip && element("span", "tag", row.flip),
    element(
      "div",
      "sides",
      row.gold && goldSide(row),
      answerSide(entry, row),
      baseline && answerSide(baseline, baseline.answers[row.position]),
    ),
  );
}

function draw(first) {
  start = first;
  const shown = matches.slice(start, start + PAGE_SIZE);
  const [from, to, all] = [start + 1, start + shown.length, matches.length].map((n) => n.toLocaleString("en"));
  document.getElementById("cards").replaceChildren(...shown.map(card));
  document.getElementById("status").textContent = shown.length ? `Claims ${from} to ${to} of ${all}` : "No claim matches.";
  document.getElementById("previous").disabled = start === 0;
  document.getElementById("next").disabled = start + PAGE_SIZE >= matches.length;
}

function choose(filters) {
  fields.entry.value = filters.entry;
  openEntry();
  for (const name of [...FILTERS, "search"]) fields[name].value = filters[name] ?? "";
  filter();
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", (event) => {
  if (event.target === fields.entry) openEntry();
  filter();
});
document.getElementById("clear").addEventListener("click", () => choose({ entry: fields.entry.value }));
document.getElementById("previous").addEventListener("click", () => draw(start - PAGE_SIZE));
document.getElementById("next").addEventListener("click", () => draw(start + PAGE_SIZE));
for (const button of document.querySelectorAll("[data-filters]")) {
  button.addEventListener("click", () => {
    choose(JSON.parse(button.dataset.filters));
    document.getElementById("claims").scrollIntoView();
  });
}
choose({ entry: fields.entry.value });
