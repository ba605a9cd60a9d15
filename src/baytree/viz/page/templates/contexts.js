// What the page shows of a context tree.

const [symbolOf, seen, followers, shares] = [
  data.symbol,
  data.seen,
  data.followers,
  data.shares,
].map(unpack);
const isCutShort = unpack(data.isCutShort);
const { alphabet, areLetters, questions } = data;
const depth = new Int32Array(nodeCount);
for (let node = 1; node < nodeCount; node++) depth[node] = depth[parent[node]] + 1;
// A note that stands for siblings that are left out.
const isRest = (node) => node > 0 && symbolOf[node] < 0;
const isOwnPast = questions.every((question) => question.lag);
const titleOf = (node) =>
  isRest(node) ? labels[node] : `${node ? data.labelHead : "after"} ${labels[node]}`;

// The next symbol's law: each symbol's code, its probability and its colour.
function lawOf(node) {
  const width = shares.length / nodeCount;
  const law = [];
  for (let rank = 0; rank < width; rank++) {
    const code = followers[node * width + rank];
    if (code >= 0) law.push([code, shares[node * width + rank], data.colours[rank]]);
  }
  return law;
}

function lawBars(room) {
  const width = Math.min(room, 440);
  const countWidth = Math.max(26, widthOf(whole(seen[0]), 10)) + 6;
  const full = width - countWidth;
  const entries = data.shortSymbols
    .slice(0, data.colours.length)
    .map((s, at) => [s, data.colours[at]]);
  const notes = data.isRanked
    ? [["Bars show the likeliest next symbols; the rest is white."]]
    : entries;
  return {
    width,
    headHeight: 0,
    key: [
      [data.isRanked ? "" : "next", notes],
      ["", [["+ splits further"]]],
    ],
    drawHead(owner, left, y) {
      write(owner, "what comes next", left, y - 8, { fill: MUTED, room: full });
      write(owner, "seen", left + width, y - 8, { fill: MUTED, anchor: "end" });
    },
    drawRow(owner, node, height) {
      if (isRest(node)) return;
      const box = { y: 2, height: height - 4 };
      const bars = add(owner, "g", { class: "bars" });
      add(bars, "rect", { ...box, width: full, fill: "#fff", stroke: FAINT, "stroke-width": 0.5 });
      let left = 0;
      let written = 0;
      for (const [code, share, fill] of lawOf(node)) {
        const size = share * full;
        const name = data.shortSymbols[code];
        const needed = widthOf(name, 11) + 6;
        add(bars, "rect", {
          ...box,
          x: left,
          width: size,
          fill,
          stroke: "#fff",
          "stroke-width": 0.5,
        });
        // Where colours do not name the symbols, the likeliest is named even if it overruns.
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
    const remark = `Other branches ${titleOf(parent[node])}: unseen, or too rare to list.`;
    return { title: titleOf(node), facts: [], remark };
  }
  const law = lawOf(node);
  const rest = 1 - law.reduce((sum, [, share]) => sum + share, 0);
  const facts = law.map(([code, share, fill]) => [
    `then ${spelled(alphabet[code])}`,
    percent(share),
    fill,
  ]);
  if (data.isRanked && rest > 1e-4) facts.push(["then any other", percent(rest)]);
  facts.push(["seen", counted(seen[node], "time")]);
  const path = pathTo(node).reverse();
  const answer = (step) => spelled(answersAt(step)[symbolOf[step]]);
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
const spelled = (symbol) =>
  symbol.trim() ? symbol : JSON.stringify(symbol).slice(1, -1).replaceAll(" ", "␣");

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
