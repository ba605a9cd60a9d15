// A clustering's rows and their cells, in the order of the leaves, and the heat map of them.

const rowNumbers = unpack(data.rowNumbers);
const gaps = unpack(data.gaps);
const columns = data.columns.map((column) => ({
  ...column,
  values: unpack(column.values),
  sides: column.sides && unpack(column.sides),
}));
const fromLeft = [...columns].sort((a, b) => b.isAnnotation - a.isAnnotation || a.place - b.place);

// A node's rows run from `firstRow[node]` up to `firstRow[end[node]]`.
const firstRow = new Int32Array(nodeCount + 1);
const nodeOfRow = new Int32Array(labels.length);
for (let node = 0; node < nodeCount; node++) {
  firstRow[node + 1] = firstRow[node] + !isFork(node);
  if (!isFork(node)) nodeOfRow[firstRow[node]] = node;
}
const sizeOf = (node) => firstRow[end[node]] - firstRow[node];
const under = (node, values) => values.subarray(firstRow[node], firstRow[end[node]]);
const gapsUnder = (node) => under(node, gaps).reduce((sum, count) => sum + count, 0);

// Of a column's cells under a node: how many are known, and their mean or each category's count.
function tally(column, node) {
  const values = under(node, column.values);
  const counts = new Map();
  let known = 0;
  let mean = 0;
  for (const value of values) {
    if (column.categories ? value < 0 : Number.isNaN(value)) continue;
    known++;
    if (column.categories) counts.set(value, (counts.get(value) ?? 0) + 1);
    else mean += value / known - mean / known;
  }
  return { known, missing: values.length - known, mean, counts: [...counts] };
}

// Cells such as "<0.5" hold their limits. How many lie under a node, and the sign for their mean.
function limitsUnder({ sides }, node) {
  const own = sides ? under(node, sides).filter(Boolean) : [];
  const sign = ["", "<", ">", "about "][own.includes(-1) + 2 * own.includes(1)];
  return { limited: own.length, sign };
}

function shadeOf({ centre, spread }, value) {
  const stops = data.numberColours;
  const score = (value / spread - centre / spread) / data.fullColour;
  const at = ((clamp(score, -1, 1) + 1) / 2) * (stops.length - 1);
  const channel = (stop, start) => parseInt(stops[stop].slice(start, start + 2), 16);
  const [low, high] = [Math.floor(at), Math.ceil(at)];
  const mix = (start) =>
    channel(low, start) + (at - low) * (channel(high, start) - channel(low, start));
  return `rgb(${[1, 3, 5].map((start) => Math.round(mix(start)))})`;
}

// A folded clade shows a number's mean, and each category's share.
function drawCell(owner, column, node, x, width, height) {
  const { known, mean, counts } = tally(column, node);
  const box = { x, y: 0.5, width, height: height - 1 };
  const mark = (sign) =>
    write(owner, sign, x + width / 2, height / 2, { size: 14, anchor: "middle", class: "missing" });
  if (!known) {
    mark("×");
  } else if (!column.categories) {
    add(owner, "rect", { ...box, fill: shadeOf(column, mean) });
    const { limited, sign } = limitsUnder(column, node);
    if (limited === known && sign.length === 1) mark(sign);
  } else {
    const shares = new Map();
    for (const [code, count] of counts.sort((a, b) => a[0] - b[0])) {
      shares.set(column.colours[code], (shares.get(column.colours[code]) ?? 0) + count / known);
    }
    for (const [fill, share] of shares) {
      add(owner, "rect", { ...box, width: share * width, fill });
      box.x += share * width;
    }
  }
}

// One line of a node's details: the column's name, its cells in words, and perhaps a colour.
function describeCells(column, node) {
  const { known, missing, mean, counts } = tally(column, node);
  const name = column.name + (column.isAnnotation ? " (not in the fit)" : "");
  if (!known) return [name, "missing"];
  const { limited, sign } = limitsUnder(column, node);
  if (!isFork(node)) {
    if (!column.categories) return [name, sign + mean, shadeOf(column, mean)];
    return [name, column.categories[counts[0][0]], column.colours[counts[0][0]]];
  }
  let rest = missing ? `; ${whole(missing)}\u00a0missing` : "";
  if (limited) rest += `; ${whole(limited)}\u00a0beyond a limit`;
  if (!column.categories) {
    const digits = clamp(Math.ceil(3 + Math.log10(Math.abs(mean) / column.spread)), 4, 15);
    return [name, `mean ${sign}${rounded(mean, digits)}${rest}`, shadeOf(column, mean)];
  }
  counts.sort((a, b) => b[1] - a[1]);
  const parts = counts
    .slice(0, 4)
    .map(([code, n]) => `${column.categories[code]}\u00a0(${whole(n)})`);
  if (counts.length > 4) parts.push(counted(counts.length - 4, "other value"));
  return [name, parts.join(", ") + rest, column.colours[counts[0][0]]];
}
