// The claim browser. The address holds its whole state, as #claims?entry=0-1&gold=REFUTES&search=owl&page=2.
// Text reaches the page only as text nodes, and only one page of claims is drawn.
"use strict";

const PAGE_SIZE = 20;
const FILTERS = ["gold", "verdict", "right", "outcome", "hops", "group", "flip"];
const NAMES = new Map([["right true", "Right verdict"], ["right false", "Wrong or no verdict"]]);
const NO_SENTENCES = { cited: [], shown: [], hits: [], uncounted: [], unseen: [], missed: [] };
// Letters that Unicode does not take apart into a plain one and an accent.
const PLAIN = { ø: "o", ł: "l", đ: "d", ð: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe", þ: "th", "’": "'" };
const form = document.getElementById("filters");
const fields = form.elements;
const statusLine = document.getElementById("status");
const parsed = new Map();
let data, entry, rows, page, pages;
let typing = false;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function fold(text) {
  return text.normalize("NFKD").toLowerCase().replace(/\p{M}|[øłđðıßæœþ’]/gu, (letter) => PLAIN[letter] ?? "");
}

function openEntry(key) {
  fields.entry.value = key;
  if (fields.entry.selectedIndex < 0) fields.entry.selectedIndex = 0;
  const section = fields.entry.selectedOptions[0].parentElement.dataset.section;
  if (!parsed.has(section)) parsed.set(section, JSON.parse(document.getElementById(`data-${section}`).textContent));
  data = parsed.get(section);
  if (entry === data.entries[fields.entry.value]) return;
  entry = data.entries[fields.entry.value];
  rows = Object.entries(entry.answers).map(([position, answer]) => (
    { position, ...NO_SENTENCES, ...data.claims[position], ...answer }
  ));
  for (const name of FILTERS) {
    const values = [...new Set(rows.map((row) => row[name]))].filter(Boolean).sort();
    const options = values.map((value) => new Option(NAMES.get(`${name} ${value}`) ?? value, value));
    fields[name].replaceChildren(new Option("All", ""), ...options);
    fields[name].parentElement.hidden = !values.length;
  }
}

function words(row) {
  const evidence = [...row.sets.flat(), ...row.cited, ...row.shown].map((number) => data.sentences[entry.corpus][number]);
  return fold([row.id, row.text, row.speaker, row.reasoning, ...evidence.flatMap(([title, , text]) => [title, text])].join(" "));
}

// A claim whose id is the query comes first, and then those whose own text holds it.
function matching() {
  const chosen = FILTERS.filter((name) => fields[name].value).map((name) => [name, fields[name].value]);
  const kept = rows.filter((row) => chosen.every(([name, value]) => row[name] === value));
  const query = fields.search.value.trim();
  const wanted = fold(query).split(/\s+/).filter(Boolean);
  if (!wanted.length) return kept;
  const holds = (text) => wanted.every((word) => text.includes(word));
  const ranks = [[], [], []];
  for (const row of kept.filter((row) => holds((row.words ??= words(row))))) {
    ranks[row.id === query ? 0 : holds(fold(row.text)) ? 1 : 2].push(row);
  }
  return ranks.flat();
}

function sentences(owner, numbers, tagOf, inPrompt = []) {
  const items = numbers.map((number, index) => {
    const [title, line, text] = data.sentences[owner.corpus][number];
    const [tag, tone] = tagOf(number) ?? [];
    return element(
      "li",
      tone === "good" ? "hit" : "",
      element("small", "", `${inPrompt[index] ? `[${inPrompt[index]}] ` : ""}${title && `${title}, `}sentence ${line}`),
      tag && element("span", `tag ${tone}`, tag),
      element("div", text ? "" : "hint", text ?? "The run's log has no text for this sentence."),
    );
  });
  return element("ul", "", ...items);
}

function goldSide(row) {
  const verb = row.ranked ? "ranked" : "cited";
  const tagOf = (number) => {
    if (row.hits.includes(number)) return [verb, "good"];
    if (row.uncounted.includes(number)) return [`${verb}, but not counted`, "bad"];
    if (row.unseen.includes(number)) return ["not shown", "bad"];
    if (row.missed.includes(number)) return [row.ranked ? "not counted" : "not cited", "bad"];
  };
  const sets = row.sets.flatMap((numbers, index) => [
    element("h4", "", row.sets.length > 1 ? `Gold evidence, set ${index + 1} of ${row.sets.length}` : "Gold evidence"),
    sentences(entry, numbers, tagOf),
  ]);
  return element("div", "gold", element("p", "", "Gold", element("span", "tag", row.gold)), ...sets);
}

function answerSide(owner, answer) {
  const uncited = answer.shown.filter((number) => !answer.cited.includes(number));
  const inPrompt = uncited.map((number) => answer.shown.indexOf(number) + 1);
  const tone = { true: "good", false: "bad" }[answer.right] ?? "";
  const tagOf = (number) => {
    if (answer.hits.includes(number)) return ["gold", "good"];
    if (answer.uncounted.includes(number)) return ["gold, but not counted", "bad"];
  };
  const part = (heading, content) => [element("h4", "", heading), content];
  const list = (...parts) => element("div", "shown", sentences(owner, ...parts));
  return element(
    "div",
    "answer",
    element("p", "", owner.label, element("span", `tag ${tone}`, answer.verdict)),
    answer.shares && element("div", "hint", answer.shares),
    ...(answer.cited.length ? part(answer.ranked ? "The retriever's ranking" : "Cited", list(answer.cited, tagOf, answer.numbers)) : []),
    ...(uncited.length ? part(answer.ranked ? "Shown" : "Shown, not cited", list(uncited, tagOf, inPrompt)) : []),
    ...(answer.reasoning ? part("Reasoning", element("pre", "", answer.reasoning)) : []),
  );
}

function card(row) {
  const baseline = row.flip && data.entries[entry.baseline];
  const facts = [`id ${row.id}`, row.hops && `${row.hops} hops`, row.group, row.speaker && `said by ${row.speaker}`];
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
      baseline && answerSide(baseline, { ...NO_SENTENCES, ...baseline.answers[row.position] }),
    ),
  );
}

// Sets the controls and the list. What this run's claims do not have is dropped from `state`.
function show(state) {
  openEntry(state.get("entry"));
  for (const name of [...FILTERS, "search"]) {
    const value = state.get(name) ?? "";
    if (fields[name].value !== value) fields[name].value = value;
    if (fields[name].selectedIndex < 0) fields[name].value = "";
  }
  const matches = matching();
  pages = Math.max(1, Math.ceil(matches.length / PAGE_SIZE));
  page = Math.min(pages, Math.max(1, parseInt(state.get("page")) || 1));
  const start = (page - 1) * PAGE_SIZE;
  const shown = matches.slice(start, start + PAGE_SIZE);
  const [from, to, all] = [start + 1, start + shown.length, matches.length].map((n) => n.toLocaleString("en"));
  document.getElementById("cards").replaceChildren(...shown.map(card));
  statusLine.textContent = shown.length ? `Claims ${from} to ${to} of ${all}` : "No claim matches.";
  document.querySelector("#below span").textContent = `Page ${page} of ${pages}`;
  // A disabled button would lose the keyboard's focus.
  for (const button of document.querySelectorAll("[data-step]")) {
    button.setAttribute("aria-disabled", page === (button.dataset.step < 0 ? 1 : pages));
  }
}

function chosen(pageNumber = 1) {
  const pairs = [...new FormData(form), ["page", pageNumber > 1 ? pageNumber : ""]];
  return new URLSearchParams(pairs.filter(([, value]) => value));
}

// The keystrokes of one search make one step of the history.
function go(state, typed = false) {
  show(state);
  const address = `#claims?${chosen(page)}`;
  if (address !== location.hash) history[typed && typing ? "replaceState" : "pushState"](null, "", address);
  typing = typed;
}

function follow() {
  const [, query] = location.hash.match(/^#claims\?(.*)/) ?? [];
  typing = false;
  show(new URLSearchParams(query));
  if (history.state?.link !== undefined) {
    document.links[history.state.link].focus();
  } else if (query !== undefined) {
    document.getElementById("claims").scrollIntoView();
    document.querySelector("#claims h2").focus({ preventScroll: true });
  }
}

form.addEventListener("submit", (event) => event.preventDefault());
form.addEventListener("input", (event) => go(chosen(), event.target === fields.search));
document.getElementById("clear").addEventListener("click", () => go(new URLSearchParams({ entry: fields.entry.value })));
for (const button of document.querySelectorAll("[data-step]")) {
  button.addEventListener("click", () => {
    if (button.getAttribute("aria-disabled") === "true") return;
    go(chosen(page + Number(button.dataset.step)));
    if (button.closest("#below")) {
      statusLine.scrollIntoView();
      statusLine.focus();
    }
  });
}
// Back returns the focus, and with it the view, to the link that was followed.
[...document.links].forEach((link, number) => link.addEventListener("click", () => {
  if (link.hash !== location.hash) return history.replaceState({ link: number }, "");
  history.replaceState(null, "");
  follow();
}));
addEventListener("hashchange", follow);
follow();
