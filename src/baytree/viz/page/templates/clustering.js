// What the page shows of a clustering, and how it is searched.

const [cluster, lineOf, heights] = [data.cluster, data.line, data.heights].map(unpack);
const [support, lows, highs] = [data.support, data.lows, data.highs].map((a) => a && unpack(a));
const clusterColour = (node) => data.clusterColours[cluster[node]] ?? INK;
const totalGaps = gapsUnder(0);
const hasClusters = data.clusterColours.length > 1;
const absentCount = data.columnCount - columns.length;
const absence =
  absentCount &&
  `To stay small, this file leaves out ${counted(absentCount, "column")}: ${data.absent}.`;

// Beside each row: its cluster, as many of the best columns as fit, and its count of missing cells.
function heatMap(room) {
  const clusterWidth = hasClusters
    ? Math.max(18, widthOf(`${data.clusterColours.length}`, 11) + 6)
    : 0;
  const gapsWidth = totalGaps ? Math.max(18, widthOf(whole(totalGaps), 10) + 6) : 0;
  room -= clusterWidth + gapsWidth + 8;
  const step = clamp(Math.floor(room / columns.length), 13, 26);
  const best = new Set(columns.slice(0, Math.max(0, Math.floor(room / step))));
  const shown = fromLeft.filter((column) => best.has(column));
  const lefts = shown.map((column, at) => clusterWidth + at * step + (column.isAnnotation ? 3 : 8));
  const width = clusterWidth + shown.length * step + 8 + gapsWidth;
  const heads = shown.map((c, at) => [
    c.shortName + (c.isAnnotation ? " *" : ""),
    lefts[at] + step / 2,
  ]);
  if (hasClusters) heads.push(["cluster", clusterWidth / 2]);
  if (totalGaps) heads.push(["missing cells", width - gapsWidth / 2]);
  return {
    width,
    key: keyOf(shown),
    headHeight: Math.max(0, ...heads.map(([name]) => widthOf(name, 11))),
    drawHead(owner, left, y) {
      for (const [name, x] of heads) writeDownTo(owner, name, left + x, y);
    },
    drawRow(owner, node, height) {
      if (hasClusters && cluster[node] >= 0) {
        const fill = clusterColour(node);
        const style = { anchor: "middle", fill: inkOn(fill) };
        add(owner, "rect", { y: 0.5, width: clusterWidth, height: height - 1, fill });
        write(owner, cluster[node], clusterWidth / 2, height / 2, style);
      }
      shown.forEach((column, at) => drawCell(owner, column, node, lefts[at], step - 1, height));
      const count = totalGaps && gapsUnder(node);
      const style = { size: 10, anchor: "middle", class: "gaps" };
      if (count) write(owner, whole(count), width - gapsWidth / 2, height / 2, style);
    },
  };
}

function keyOf(shown) {
  const used = new Set(shown.flatMap((column) => column.colours));
  const categories = data.categoryKey
    .map(([heading, entries]) => [heading, entries.filter(([, colour]) => used.has(colour))])
    .filter(([, entries]) => entries.length);
  const [low, high] = [data.numberColours[0], data.numberColours.at(-1)];
  const numbers = [
    [`${data.fullColour} sd below the mean`, low],
    ["above", high],
  ];
  const notes = [
    shown.some((column) => column.isAnnotation) && "* not in the fit",
    totalGaps && "× missing",
    shown.some((column) => column.sides) && "< > beyond a limit",
    shown.length < data.columnCount &&
      `${shown.length} of ${whole(data.columnCount)} columns are drawn`,
  ];
  return [
    ["", data.clusterKey],
    ["", data.lineNames.map((name, at) => [name, data.lines[at + 1]])],
    ...categories,
    shown.some((column) => !column.categories) ? ["numbers", numbers] : ["", []],
    ["", notes.filter(Boolean).map((note) => [note])],
  ].filter(([, entries]) => entries.length);
}

function describeClade(node) {
  const facts = [];
  const row = firstRow[node];
  const count = gapsUnder(node);
  if (hasClusters && cluster[node] >= 0)
    facts.push(["cluster", cluster[node], clusterColour(node)]);
  if (isFork(node)) {
    const examples = Array.from({ length: Math.min(sizeOf(node), 3) }, (_, at) =>
      shortLabel(row + at),
    );
    facts.push([data.labelHead, examples.join(", ") + (sizeOf(node) > 3 ? ", …" : "")]);
    const interval = lows ? ` (${rounded(lows[node])} to ${rounded(highs[node])})` : "";
    facts.push(["height", rounded(heights[node]) + interval]);
    if (support && node > 0) facts.push(["support", percent(support[node])]);
  }
  if (count) facts.push(["missing cells", whole(count)]);
  return {
    title: isFork(node) ? counted(sizeOf(node), "row") : labels[row],
    facts: [...facts, ...fromLeft.map((column) => describeCells(column, node))],
    remark: absence,
    actions: isFork(node) ? [["Save these rows", () => saveRows(node)]] : [],
  };
}

function saveRows(node) {
  const rows = Array.from({ length: sizeOf(node) }, (_, at) => firstRow[node] + at);
  const cell = ({ categories, values, sides }, row) => {
    if (sides?.[row]) return (sides[row] < 0 ? "<" : ">") + values[row];
    return categories ? categories[values[row]] : values[row];
  };
  const lines = rows
    .sort((a, b) => rowNumbers[a] - rowNumbers[b])
    .map((row) => [labels[row], cluster[nodeOfRow[row]], ...fromLeft.map((c) => cell(c, row))]);
  const isCluster = node > 0 && cluster[node] >= 0 && cluster[parent[node]] < 0;
  const name = isCluster ? `cluster-${cluster[node]}` : `${sizeOf(node)}-rows`;
  const own = fromLeft.map((column) => column.name);
  const ours = [data.labelName, ...own].includes("cluster") ? "baytree cluster" : "cluster";
  saveTable(name, [[data.labelName, ours, ...own], ...lines]);
}

const rowsWhere = (isWanted) => Array.from(nodeOfRow.filter((_, row) => isWanted(row)));
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
let plainLabels;

// Rows of that very name come first, then those whose name or one of whose categories holds it.
function findRows(text) {
  const wanted = plain(text.trim());
  plainLabels ??= labels.map(plain);
  const holders = columns
    .filter((column) => column.categories)
    .map((column) => ({
      ...column,
      holds: column.categories.map((c) => plain(c).includes(wanted)),
    }));
  const holderOf = (row) => holders.find(({ holds, values }) => holds[values[row]]);
  const isNamed = (row) => plainLabels[row].includes(wanted);
  const tests = wanted ? [(row) => plainLabels[row] === wanted, isNamed, holderOf] : [];
  const remark = (node) => {
    const row = firstRow[node];
    const column = !isNamed(row) && holderOf(row);
    return column ? `(${column.name} is ${column.categories[column.values[row]]})` : "";
  };
  return { nodes: [...new Set(tests.flatMap(rowsWhere))], remark };
}

const subject = {
  leastOverview: clamp(data.clusterColours.length, 12, 100),
  panelShare: 0.6,
  labelAnchor: "start",
  foldsToWedges: true,
  longestLabels: [counted(labels.length, "row"), data.labelHead, ...data.longestLabels],
  weight: (node) => sizeOf(node) + (cluster[node] < 0 ? labels.length : 0),
  across: (node) => 1 - (heights[node] / data.top) ** data.power,
  colour: clusterColour,
  line: (node) => data.lines[lineOf[node]],
  note: (node) => support && percent(support[node]),
  label: (node) => (isFork(node) ? counted(sizeOf(node), "row") : shortLabel(firstRow[node])),
  panel: heatMap,
  describe: describeClade,
  find: findRows,
};

for (const entry of document.querySelectorAll("[data-cluster]")) {
  const top = () => cluster.indexOf(Number(entry.dataset.cluster));
  addButton(entry, "Show", () => {
    goTo(top());
    view.focus({ preventScroll: true });
  });
  addButton(entry, "Save rows", () => saveRows(top()));
}
addButton(byId("saving"), "CSV", () => saveRows(0));
if (absence)
  add(
    byId("saving"),
    "span",
    {},
    `with ${columns.length} of the ${whole(data.columnCount)} columns`,
  );
if (totalGaps) {
  addButton(byId("folding"), `Find missing (${whole(totalGaps)})`, () => {
    search.value = "";
    showMatches({ nodes: rowsWhere((row) => gaps[row]), remark: () => "rows with missing cells" });
  });
}
