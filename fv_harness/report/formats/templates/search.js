// Searching: words and "quoted phrases", whatever their case, accents, apostrophes and dashes.

// Letters that Unicode does not take apart into a plain one and an accent.
const PLAIN = { ø: "o", ł: "l", đ: "d", ð: "d", ı: "i", ß: "ss", æ: "ae", œ: "oe", þ: "th", ς: "σ" };

function fold(text) {
  return text
    .replace(/[‘’‚‛ʼʻ′`´]/g, "'")
    .replace(/[“”„‟«»″]/g, '"')
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{M}|[øłđðıßæœþς]/gu, (letter) => PLAIN[letter] ?? "")
    .replace(/[\p{Pd}−]/gu, "-");
}

// A pattern for each word or phrase. Spaces and dashes match each other, and spaces may stand before an apostrophe.
function patterns(query) {
  const terms = [...fold(query).matchAll(/"([^"]*)"?|[^\s"]+/g)].map(([word, phrase]) => (phrase ?? word).trim());
  return terms.filter(Boolean).map((term) => new RegExp(
    term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replace(/(?<=[^\s-])[\s-]+(?=[^\s-])/g, "[\\s-]+").replaceAll("'", " ?'"),
    "g",
  ));
}

// The text as nodes, with what matches in <mark>.
function marked(text, wanted) {
  if (!wanted.length) return [text];
  const letters = [...text];
  const folded = letters.map(fold);
  const owners = folded.flatMap((letter, index) => Array(letter.length).fill(index));
  const hit = letters.map(() => false);
  for (const match of wanted.flatMap((pattern) => [...folded.join("").matchAll(pattern)])) {
    hit.fill(true, owners[match.index], owners[match.index + match[0].length] ?? letters.length);
    hit[owners[match.index + match[0].length - 1]] = true;
  }
  const starts = [...hit.keys()].filter((index) => hit[index] !== hit[index - 1]);
  return starts.map((start, number) => {
    const piece = letters.slice(start, starts[number + 1]).join("");
    return hit[start] ? element("mark", "", piece) : piece;
  });
}

// "id 13" gives that claim alone. Otherwise one whose id is the query comes first, then those whose own text holds it.
function search(rows, query, textsOf) {
  const [, id] = query.match(/^id[\s:#=]+(.+)/i) ?? [];
  const named = rows.filter((row) => row.id === id);
  if (named.length || /^\d+$/.test(id)) return named;
  const wanted = patterns(query);
  if (!wanted.length) return rows;
  const holds = (text) => wanted.every((pattern) => text.search(pattern) >= 0);
  const ranks = [[], [], []];
  // No phrase runs from one text into the next.
  for (const row of rows.filter((row) => holds((row.words ??= fold(textsOf(row).join("\0")))))) {
    ranks[row.id === query ? 0 : holds(fold(row.text)) ? 1 : 2].push(row);
  }
  return ranks.flat();
}
