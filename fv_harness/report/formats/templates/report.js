// The claim browser. The address holds its whole state, as #claims?entry=0-1&gold=REFUTES&search=owl&page=2.
// Only one page of claims is drawn.

const PAGE_SIZE = 20;
const FILTERS = ["gold", "verdict", "right", "outcome", "hops", "group", "flip"];
const NAMES = new Map([["right true", "Right verdict"], ["right false", "Wrong or no verdict"]]);
// A column that is empty for every claim is not stored.
const LISTS = ["sets", "cited", "shown", "hits", "uncounted", "unseen", "missed", "abstracts", "percents"];
const EMPTY = Object.fromEntries(LISTS.map((name) => [name, []]));
const form = document.getElementById("filters");
const fields = form.elements;
const statusLine = document.getElementById("status");
const parsed = new Map();
const back = document.getElementById("back");
let data, entry, rows, wanted, page, pages;
let followed;
let typing = false;

function rowOf(owner, index) {
  const row = { ...EMPTY, claim: owner.claims[index] };
  for (const name in data.claims) row[name] = data.claims[name][row.claim];
  for (const name in owner.answers) row[name] = owner.answers[name][index];
  return row;
}

function openEntry(key) {
  fields.entry.value = key;
  if (fields.entry.selectedIndex < 0) fields.entry.selectedIndex = 0;
  const section = fields.entry.selectedOptions[0].parentElement.dataset.section;
  if (!parsed.has(section)) parsed.set(section, JSON.parse(document.getElementById(`data-${section}`).textContent));
  data = parsed.get(section);
  if (entry === data.entries[fields.entry.value]) return;
  entry = data.entries[fields.entry.value];
  rows = entry.claims.map((_, index) => rowOf(entry, index));
  const [option] = fields.entry.selectedOptions;
  document.querySelector("#chosen span").textContent = `${option.parentElement.label} · ${option.text}`;
  back.hash = section;
  for (const name of FILTERS) {
    const values = [...new Set(rows.map((row) => row[name]))].filter(Boolean).sort();
    const options = values.map((value) => new Option(NAMES.get(`${name} ${value}`) ?? value, value));
    fields[name].replaceChildren(new Option("All", ""), ...options);
    fields[name].parentElement.hidden = !values.length;
  }
}

function textsOf(row) {
  const numbers = new Set([...row.sets.flat(), ...row.cited, ...row.shown]);
  const evidence = [...numbers].map((number) => data.sentences[entry.corpus][number]);
  return [row.id, row.text, row.question, row.speaker, row.reasoning, ...evidence.flatMap(([title, , text]) => [title, text])];
}

function matching() {
  const chosen = FILTERS.filter((name) => fields[name].value).map((name) => [name, fields[name].value]);
  const query = fields.search.value.trim();
  wanted = patterns(query.replace(/^id[\s:#=]+(.+)/i, '"id $1" $1'));
  return search(rows.filter((row) => chosen.every(([name, value]) => row[name] === value)), query, textsOf);
}

// Sets the controls and the list. What this report or this run's claims do not have is dropped from `state`, and named.
function show(state) {
  const key = state.get("entry");
  openEntry(key);
  const notes = key && key !== fields.entry.value ? ["The link names a run that this report does not have, so the first is shown."] : [];
  for (const name of [...FILTERS, "search"]) {
    const value = state.get(name) ?? "";
    if (fields[name].value !== value) fields[name].value = value;
    if (fields[name].selectedIndex < 0) {
      fields[name].value = "";
      const filter = `${fields[name].parentElement.firstChild.textContent.trim()}: ${NAMES.get(`${name} ${value}`) ?? value}`;
      notes.push(`No claim of this run has “${filter}”, so that filter is off.`);
    }
  }
  for (const name of state.keys()) {
    if (![...FILTERS, "entry", "search", "page"].includes(name)) notes.push(`There is no filter “${name}”.`);
  }
  const matches = matching();
  pages = Math.max(1, Math.ceil(matches.length / PAGE_SIZE));
  page = Math.min(pages, Math.max(1, parseInt(state.get("page")) || 1));
  if (parseInt(state.get("page")) > pages) notes.push(`There is no page ${parseInt(state.get("page"))}, so the last is shown.`);
  Object.assign(document.getElementById("notice"), { textContent: notes.join(" "), hidden: !notes.length });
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
  // A visit to the tables leaves the list as it is.
  if (query !== undefined || !entry) show(new URLSearchParams(query));
  if (history.state?.link !== undefined) {
    document.links[history.state.link].focus();
  } else if (query !== undefined) {
    if (followed?.hash === location.hash) back.hash = followed.closest("figure").id;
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
  if (link.closest("figure")) followed = link;
  if (link.hash !== location.hash) return history.replaceState({ link: number }, "");
  history.replaceState(null, "");
  follow();
}));
addEventListener("hashchange", follow);
follow();
