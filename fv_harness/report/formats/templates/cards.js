// A claim's card. Text reaches the page only as text nodes.

// More than this is folded away, under a line that says how much.
const OPEN_SENTENCES = 5;
const OPEN_CHARACTERS = 900;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter(Boolean));
  return node;
}

function folded(summary, content) {
  const node = element("details", "", element("summary", "", summary), content);
  node.open = Boolean(content.querySelector("mark"));
  return node;
}

function reasoning(text) {
  const whole = element("pre", "", ...marked(text, wanted));
  return text.length > OPEN_CHARACTERS ? folded(`Show all ${text.length.toLocaleString("en")} characters`, whole) : whole;
}

function abstracts({ abstracts: judged, gold: labelled }) {
  return element("ul", "abstracts", ...judged.map(([title, verdict, gold]) => element(
    "li",
    verdict === gold ? "hit" : "",
    element("small", "", ...marked(title, wanted)),
    element("span", `tag ${verdict === gold ? "good" : labelled ? "bad" : ""}`, verdict || "not judged"),
    labelled && verdict !== gold && element("span", "tag", gold ? `gold: ${gold}` : "not a gold abstract"),
  )));
}

function sentences(owner, numbers, tagOf, shown = []) {
  const items = numbers.map((number) => {
    const place = shown.indexOf(number) + 1;
    const [title, line, text] = data.sentences[owner.corpus][number];
    const [tag, tone] = tagOf(number) ?? [];
    return element(
      "li",
      tone === "good" ? "hit" : "",
      element("small", "", place && `[${place}] `, ...marked(title, wanted), `${title && ", "}sentence ${line}`),
      tag && element("span", `tag ${tone}`, tag),
      element("div", text ? "" : "hint", ...(text ? marked(text, wanted) : ["The run's log has no text for this sentence."])),
    );
  });
  const rest = items.slice(OPEN_SENTENCES);
  if (rest.length < 2) return element("ul", "", ...items);
  const first = element("ul", "", ...items.slice(0, OPEN_SENTENCES));
  return element("div", "", first, folded(`${rest.length} more sentences`, element("ul", "", ...rest)));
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
  const tone = { true: "good", false: "bad" }[answer.right] ?? "";
  const tagOf = (number) => {
    if (answer.hits.includes(number)) return ["gold", "good"];
    if (answer.uncounted.includes(number)) return ["gold, but not counted", "bad"];
    if (answer.sets.flat().includes(number)) return ["gold", ""];
  };
  const part = (heading, content) => [element("h4", "", heading), content];
  const list = (numbers) => sentences(owner, numbers, tagOf, answer.shown);
  const shares = answer.percents.map((percent, label) => `${data.labels[label]} ${(percent / 100).toFixed(2)}`);
  return element(
    "div",
    "answer",
    element("p", "", owner.label, element("span", `tag ${tone}`, answer.verdict)),
    answer.percents.some(Boolean) && element("small", "", shares.join(", ")),
    ...(answer.abstracts.length ? part("Verdicts by abstract", abstracts(answer)) : []),
    ...(answer.cited.length ? part(answer.ranked ? "The retriever's ranking" : "Cited", list(answer.cited)) : []),
    ...(uncited.length ? part(answer.ranked ? "Shown" : "Shown, not cited", list(uncited)) : []),
    ...(answer.reasoning ? part("Reasoning", reasoning(answer.reasoning)) : []),
  );
}

function card(row) {
  const baseline = row.flip && data.entries[entry.baseline];
  const facts = [`id ${row.id}`, row.hops && `${row.hops} hops`, row.group, row.speaker && `said by ${row.speaker}`];
  return element(
    "article",
    "",
    row.question && element("p", "question", "Question: ", ...marked(row.question, wanted)),
    element("h3", "", ...marked(row.text, wanted)),
    element("small", "", ...marked(facts.filter(Boolean).join(" · "), wanted)),
    row.outcome && element("span", `tag ${row.outcome === "Correct" ? "good" : "bad"}`, row.outcome),
    row.flip && element("span", "tag", row.flip),
    element(
      "div",
      "sides",
      row.gold && goldSide(row),
      answerSide(entry, row),
      baseline && answerSide(baseline, rowOf(baseline, baseline.claims.indexOf(row.claim))),
    ),
  );
}
