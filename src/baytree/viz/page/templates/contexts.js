// What the page shows of a context tree, and how a typed history finds the context that applies.

const [symbolOf, seen, followers, shares] = [data.symbol, data.seen, data.followers, data.shares].map(unpack);
const isCutShort = unpack(data.isCutShort), { alphabet, questions } = data;
const depth = new Int32Array(nodeCount);
for (let node = 1; node < nodeCount; node++) depth[node] = depth[parent[node]] + 1;
const isRest = (node) => node > 0 && symbolOf[node] < 0; // It stands for siblings that are left out.
const areLetters = alphabet.every((symbol) => [...symbol].length === 1);
const isOwnPast = questions.every((question) => question.lag);
const titleOf = (node) => (isRest(node) ? labels[node] : `${node ? data.labelHead : "after"} ${labels[node]}`);

// The next symbol's law: each symbol's code, its probability and its colour.
function lawOf(node) {
  const width = shares.length / nodeCount, law = [];
  for (let rank = 0; rank < width; rank++) {
    const code = followers[node * width + rank];
    if (code >= 0) law.push([code, shares[node * width + rank], data.colours[rank]]);
  }
  return law;
}

function lawBars(room) {
  const width = Math.min(room, 440), countWidth = Math.max(26, widthOf(whole(seen[0]), 10)) + 6;
  const full = width - countWidth;
  const entries = data.shortSymbols.slice(0, data.colours.length).map((s, at) => [s, data.colours[at]]);
  const notes = data.isRanked ? [["Bars show the likeliest next symbols; the rest is white."]] : entries;
  return {
    width,
    headHeight: 0,
    key: [[data.isRanked ? "" : "next", notes], ["", [["+ splits further"]]]],
    drawHead(owner, left, y) {
      write(owner, "what comes next", left, y - 8, { fill: MUTED, room: full });
      write(owner, "seen", left + width, y - 8, { fill: MUTED, anchor: "end" });
    },
    drawRow(owner, node, height) {
      if (isRest(node)) return;
      const box = { y: 2, height: height - 4 }, bars = add(owner, "g", { class: "bars" });
      add(bars, "rect", { ...box, width: full, fill: "#fff", stroke: FAINT, "stroke-width": 0.5 });
      let left = 0, written = 0;
      for (const [code, share, fill] of lawOf(node)) {
        const size = share * full, name = data.shortSymbols[code], needed = widthOf(name, 11) + 6;
        add(bars, "rect", { ...box, x: left, width: size, fill, stroke: "#fff", "stroke-width": 0.5 });
        // Where colours do not name the symbols, the likeliest is named even if it overruns its bar.
        if (left >= written && (needed <= size || (data.isRanked && !left))) {
          const style = { size: 11, fill: inkOn(fill), room: full - left - 5 };
          (height < TWO_LINES ? write : writeWhole)(owner, name, left + 3, height / 2, style);
          written = left + needed;
        }
        left += size;
      }
      write(owner, whole(seen[node]), width, height / 2, { size: 10, anchor: "end", fill: MUTED });
    },
  };
}

function describeContext(node) {
  if (isRest(node)) {
    const remark = `These are the other branches ${titleOf(parent[node])}: never seen, or too rare to list.`;
    return { title: titleOf(node), facts: [], remark };
  }
  const law = lawOf(node), rest = 1 - law.reduce((sum, [, share]) => sum + share, 0);
  const facts = law.map(([code, share, fill]) => [`then ${spelled(alphabet[code])}`, percent(share), fill]);
  if (data.isRanked && rest > 1e-4) facts.push(["then any other", percent(rest)]);
  facts.push(["seen", counted(seen[node], "time")]);
  const path = pathTo(node).reverse(), answer = (step) => spelled(answersAt(step)[symbolOf[step]]);
  if (!areLetters || !isOwnPast) {
    facts.push(...path.map((step) => [questions[depth[step] - 1].name, answer(step)]));
  } else if (labels[node].includes("…")) {
    facts.push(["in full", path.map(answer).join("")]);
  }
  let remark = isCutShort[node] ? "This page leaves out the longer contexts under this one." : "";
  if (isFork(node)) remark = "This is for when no more is known. The contexts under it tell more.";
  return { title: titleOf(node), facts, remark };
}

const answersAt = (node) => questions[depth[node] - 1].answers ?? alphabet;
const spelled = (symbol) => (symbol.trim() ? symbol : JSON.stringify(symbol).slice(1, -1).replaceAll(" ", "␣"));

// The codes of a typed history, latest first, as far back as it can be read, and the text before.
// Each step takes the longest symbol that the text ends with, so a symbol may hold spaces.
function readHistory(typed) {
  let text = typed.replace(/^(after )?(\.\.\.|…)/, "");
  if (!alphabet.includes("␣")) text = text.replaceAll("␣", " ");
  if (areLetters) text = text.replaceAll("\\n", "\n");
  const farthest = Math.max(0, ...questions.map((question) => question.lag ?? 0));
  const codes = [], separators = /[\s,;>→]+$/, lowered = alphabet.map((s) => s.toLowerCase());
  const ending = (symbols, tail) => {
    const startsWord = (symbol) => areLetters || /^$|[\s,;>→]/.test(tail.at(-symbol.length - 1) ?? "");
    const fitting = symbols.filter((symbol) => symbol && tail.endsWith(symbol) && startsWord(symbol));
    return symbols.indexOf(fitting.sort((a, b) => b.length - a.length)[0]);
  };
  while (text && codes.length <= farthest) {
    let code = ending(alphabet, text);
    if (code < 0) code = ending(lowered, text.toLowerCase());
    if (code < 0 && !separators.test(text)) break;
    text = code < 0 ? text.slice(0, -1) : text.slice(0, -alphabet[code].length);
    if (code >= 0) codes.push(code);
    if (code >= 0 && !areLetters) text = text.replace(/\s$/, "");
  }
  return { codes, unread: text };
}

// Walk down by the history. Where a split asks about something else, every branch may apply.
function findContexts(typed) {
  if (!isOwnPast && typed.includes("=")) return findAnswers(typed);
  const { codes, unread } = readHistory(typed), nodes = [], waiting = [0];
  const stranger = unread && (areLetters ? [...unread].at(-1) : unread.split(/[\s,;>→]/).at(-1));
  if (!codes.length && stranger) {
    const holds = (node) => answersAt(node)[symbolOf[node]]?.toLowerCase().includes(typed.toLowerCase());
    for (let node = 1; node < nodeCount; node++) if (holds(node)) nodes.push(node);
    const remark = nodes.length ? "contexts with such a symbol" : `“${stranger}” is not one of the symbols.`;
    return { nodes: nodes.sort((a, b) => depth[a] - depth[b]), remark };
  }
  while (waiting.length) {
    const node = waiting.pop(), lag = questions[depth[node]]?.lag, children = childrenOf(node);
    const own = children.find((child) => lag && symbolOf[child] === codes[lag - 1]);
    if (!children.length || lag > codes.length) nodes.push(node);
    else if (!lag) children.reverse().forEach((child) => waiting.push(child));
    else if (own) waiting.push(own);
    else nodes.push(children.find(isRest) ?? node);
  }
  return { nodes, remark: (node) => explain(node, codes.length, stranger) };
}

// The shortest contexts that have all of some answers, as "x[-3]=1 & phase=2".
function findAnswers(typed) {
  const wanted = typed.split(/[&,]/).map((term) => term.trim().replaceAll(" ", "␣")).filter(Boolean);
  const nodes = [];
  for (let node = 1; node < nodeCount; node++) {
    const answers = labels[node].replaceAll(" & ", "\n").replaceAll(" ", "␣").split("\n");
    if (!wanted.every((term) => answers.includes(term))) continue;
    nodes.push(node);
    node = end[node] - 1;
  }
  return { nodes };
}

function explain(node, length, stranger) {
  const lag = questions[depth[node]]?.lag, name = labels[node];
  if (nodeCount === 1) return "No history makes a difference.";
  if (!isOwnPast) return "Which applies depends on the other answers too.";
  if (isRest(node)) return `That history was seen rarely or never. It is among ${name}.`;
  if (isFork(node) && lag > length) {
    const why = stranger ? `, but “${stranger}” is not one of the symbols` : "";
    return `After ${name}, what came earlier matters too${why}.`;
  }
  if (isFork(node) || isCutShort[node]) return `The longest context in this page for it is ${name}.`;
  return `The context that applies is ${name}: nothing earlier makes a difference.`;
}

const subject = {
  leastOverview: 40,
  panelShare: 0.72,
  labelAnchor: "end",
  foldsToWedges: false,
  longestLabels: data.longestLabels.map((label) => `+ ${label}`),
  weight: (node) => seen[node],
  across: (node) => depth[node] / Math.max(1, questions.length),
  colour: () => INK,
  line: () => [1, [], 1],
  note: () => "",
  label: (node) => (isFork(node) || isCutShort[node] ? "+ " : "") + shortLabel(node),
  panel: lawBars,
  describe: describeContext,
  find: findContexts,
};
