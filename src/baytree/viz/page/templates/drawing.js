// The one drawing of the tree, for the screen, for paper and for a saved picture: a head, any run
// of rows, and a key.
//
// What differs between reports is in `subject`, from clustering.js or contexts.js. For a node it
// gives its place `across` the tree from 0 to 1, its branch's `colour`, `line` and `note`, its
// `label`, its `weight` in choosing what to open, and the facts that `describe` it. `panel(room)`
// draws what lies beside the rows, and has the `key`. `find(text)` searches.

const MARGIN = 10;
const GAP = 8;

const longestLabels = subject.longestLabels.map((label) => widthOf(label, LABEL_SIZE));

// Share out a width among the tree, the labels and the subject's panel. Nothing lies beyond it.
function frameOf(width, leastRowHeight = 20) {
  const wanted = Math.max(...longestLabels) + 1;
  const labelWidth = Math.min(wanted, 0.42 * width);
  const panel = subject.panel(subject.panelShare * (width - labelWidth) - 2 * GAP - MARGIN);
  const panelLeft = width - MARGIN - panel.width;
  const labelLeft = panelLeft - GAP - labelWidth;
  const treeRight = labelLeft - GAP;
  const treeLeft = 1.5 * MARGIN;
  const rowHeight = Math.max(leastRowHeight, labelWidth < wanted ? TWO_LINES : 0);
  const x = (across) => treeLeft + across * (treeRight - treeLeft);
  const labelX = labelLeft + (subject.labelAnchor === "end" ? labelWidth : 0);
  const labelStyle = { anchor: subject.labelAnchor, room: labelWidth };
  return { width, rowHeight, x, treeRight, labelX, labelStyle, panel, panelLeft };
}

// It has no transforms, which Chromium misplaces in a head that is repeated on each printed page.
function drawHead(frame) {
  const { x, panel } = frame;
  const tickWidths = data.ticks.map(([, name]) => widthOf(name, 11));
  const tickHeight = data.areTicksWords ? Math.max(...tickWidths) : 12;
  const height = Math.max(tickHeight + 32, panel.headHeight + 10);
  const base = height - 1;
  const picture = newPicture(frame.width, height);
  const axis = add(picture, "g", { class: "axis", fill: MUTED });
  write(axis, data.axis, x(0) - 4, base - tickHeight - 18, { room: frame.panelLeft - x(0) - GAP });
  add(axis, "path", { d: `M${x(0)} ${base}H${x(1)}`, stroke: MUTED });
  let taken = -Infinity;
  for (const [at, [across, name]] of data.ticks.entries()) {
    const half = data.areTicksWords ? 4 : tickWidths[at] / 2;
    if (x(across) - half < taken + 3) continue;
    taken = x(across) + half;
    add(axis, "path", { d: `M${x(across)} ${base}v-4`, stroke: MUTED });
    if (data.areTicksWords) writeDownTo(axis, name, x(across), base - 7);
    else write(axis, name, x(across), base - 12, { size: 10, anchor: "middle" });
  }
  writeWhole(picture, data.labelHead, frame.labelX, base - 12, {
    ...frame.labelStyle,
    size: 11,
    fill: MUTED,
  });
  panel.drawHead(picture, frame.panelLeft, base - 4);
  return picture;
}

// The rows from `first` up to `stop`, with every branch that crosses them.
function drawRows(frame, layout, first, stop) {
  const { rowHeight } = frame;
  const top = first * rowHeight;
  const bottom = stop * rowHeight;
  const picture = newPicture(frame.width, bottom - top, top);
  const [rows, branches, forks] = [{}, { fill: "none" }, {}].map((each) => add(picture, "g", each));
  const x = (node) => frame.x(subject.across(node));
  const y = (node) => (layout.place[node] + 0.5) * rowHeight;
  for (const node of layout.shown) {
    const own = y(node);
    const isHere = top <= own && own < bottom;
    if (node > 0) {
      const isOuter = node === parent[node] + 1 || node === lastChild[parent[node]];
      const to = clamp(own, top, bottom);
      const from = isOuter ? clamp(y(parent[node]), top, bottom) : to;
      if (isHere || from !== to) {
        const d = `M${x(parent[node])} ${from}V${to}${isHere ? `H${x(node)}` : ""}`;
        drawBranch(branches, d, subject.colour(node), subject.line(node));
      }
    }
    if (!isHere) continue;
    const isRow = layout.isRow(node);
    const group = add(isRow ? rows : forks, "g", { "data-node": node });
    if (isRow) drawRow(group, frame, node, x(node), own);
    if (isFork(node)) drawFork(group, node, x(node), own, isRow);
    if (isFork(node) && node > 0)
      drawNote(group, subject.note(node), x(parent[node]), x(node), own);
  }
  return picture;
}

// `line` is one of `LINES` in clades.py.
function drawBranch(owner, d, stroke, [width, dashes, opacity]) {
  const style = { "stroke-width": 1.3 * width, "stroke-opacity": opacity };
  if (dashes.length) style["stroke-dasharray"] = dashes.map((length) => 1.3 * length).join(" ");
  add(owner, "path", { class: "branch", d, stroke, ...style });
}

function drawFork(group, node, x, y, isFolded) {
  const stroke = subject.colour(node);
  const knob = add(group, "g", { class: "knob" });
  add(knob, "circle", { class: "reach", cx: x, cy: y, r: 10, fill: "none" });
  add(knob, "circle", {
    cx: x,
    cy: y,
    r: isFolded ? 4.5 : 3,
    stroke,
    fill: isFolded ? stroke : "#fff",
  });
}

// On the branch from `left` to `right`, if it is long enough.
function drawNote(group, note, left, right, y) {
  if (!note || right - left < 0.7 * widthOf(note, 9) || right < widthOf(note, 9) + 4) return;
  const halo = { stroke: "#fff", "stroke-width": 3, "paint-order": "stroke" };
  write(group, note, right - 4, y - 7, { size: 9, anchor: "end", fill: MUTED, ...halo });
}

function drawRow(group, frame, node, x, y) {
  const { rowHeight: height, treeRight } = frame;
  const top = y - height / 2;
  add(group, "rect", { class: "band", x, y: top, width: frame.width - x, height, fill: "none" });
  if (isFork(node) && subject.foldsToWedges) {
    const d = `M${x} ${y}L${treeRight} ${top + 3}v${height - 6}z`;
    add(group, "path", { d, fill: subject.colour(node), "fill-opacity": 0.3 });
  } else {
    add(group, "path", { d: `M${x} ${y}H${treeRight}`, stroke: FAINT, "stroke-dasharray": "1 3" });
  }
  const label = add(group, "g", { class: "label" });
  writeWhole(label, subject.label(node), frame.labelX, y, frame.labelStyle);
  const transform = `translate(${frame.panelLeft} ${top})`;
  frame.panel.drawRow(add(group, "g", { transform }), node, height);
}

// Each group of the key is a heading and some entries: a name, with a colour or a kind of line.
function drawKey(frame) {
  const entries = add(newPicture(0, 0), "g");
  const step = 19;
  const right = frame.width - MARGIN;
  let x = MARGIN;
  let y = 14;
  const reserve = (width) => {
    if (x > MARGIN && x + width > right) [x, y] = [MARGIN, y + step];
    x += width;
    return x - width;
  };
  const span = ([name, sample]) => (sample ? 22 : 0) + widthOf(name, 12) + 12;
  for (const [heading, members] of frame.panel.key) {
    const lead = heading ? widthOf(heading, 13) + 12 : 0;
    // A group that would be split starts a new line.
    x = reserve(members.reduce((sum, member) => sum + span(member), lead));
    if (heading) write(entries, heading, reserve(lead), y, { size: 12, "font-weight": 600 });
    for (const [name, sample] of members) {
      const left = reserve(span([name, sample]));
      const inset = left + (sample ? 22 : 0);
      if (Array.isArray(sample)) drawBranch(entries, `M${left} ${y}h18`, INK, sample);
      else if (sample)
        add(entries, "rect", { x: left, y: y - 6, width: 18, height: 12, fill: sample });
      write(entries, name, inset, y, { size: 12, room: right - inset });
    }
    x += 14;
  }
  const picture = newPicture(frame.width, y + step / 2 + 2);
  picture.append(entries);
  return picture;
}
