// A tree that can be folded, searched and hovered. Only the rows in view are drawn, nothing
// recurses, and users' text goes in through textContent alone.
"use strict";

const ROW = 20, MARGIN = 12, OVERVIEW_ROWS = 30, WHOLE_ROWS = 80, INK = "#444";
const byId = (id) => document.getElementById(id);
const tree = JSON.parse(byId("tree").textContent);
const [view, page, drawing, tip, search] = ["window", "page", "drawing", "tip", "search"].map(byId);

const root = tree.parent.indexOf(-1);
const children = tree.parent.map(() => []);
tree.parent.forEach((parent, node) => parent >= 0 && children[parent].push(node));
const isOpen = new Uint8Array(children.length);
const rowOf = new Float64Array(children.length);
const everyNode = preorder(() => true);
let shown = [], matches = [], match = 0;

function preorder(isEntered) {
  const nodes = [], stack = [root];
  while (stack.length) {
    const node = stack.pop();
    nodes.push(node);
    if (isEntered(node)) for (const child of children[node].slice().reverse()) stack.push(child);
  }
  return nodes;
}

const isFork = (node) => isOpen[node] && children[node].length > 0;

function layOut() {
  shown = preorder(isFork);
  let rows = 0;
  for (const node of shown) if (!isFork(node)) rowOf[node] = rows++;
  for (const node of shown.filter(isFork).reverse()) {
    rowOf[node] = (rowOf[children[node][0]] + rowOf[children[node].at(-1)]) / 2;
  }
  page.style.height = `${rows * ROW + 2 * MARGIN}px`;
}

function add(parent, tag, attributes, text) {
  const element = document.createElementNS(drawing.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  if (text !== undefined) element.textContent = text;
  return parent.appendChild(element);
}

function draw() {
  const width = page.clientWidth, height = Math.min(page.clientHeight, view.clientHeight);
  const edge = width * (tree.bars ? 0.35 : 0.6);
  const x = (node) => 2 * MARGIN + tree.x[node] * (edge - 2 * MARGIN);
  const y = (node) => MARGIN + (rowOf[node] + 0.5) * ROW - view.scrollTop;
  const clipped = (value) => Math.max(-ROW, Math.min(height + ROW, value));
  const isInView = (node) => clipped(y(node)) === y(node);
  const colour = (node) =>
    tree.group?.[node] >= 0 ? tree.colours[tree.group[node] % tree.colours.length] : INK;
  const focused = document.activeElement.dataset?.node;
  drawing.replaceChildren();
  drawing.setAttribute("height", height);
  const branches = add(drawing, "g", {});
  for (const node of shown) {
    const parent = tree.parent[node], stroke = colour(node);
    if (parent >= 0 && (isInView(node) || clipped(y(parent)) !== clipped(y(node)))) {
      const d = `M${x(parent)} ${clipped(y(parent))}V${clipped(y(node))}H${x(node)}`;
      add(branches, "path", { class: "branch", d, stroke });
    }
    if (isInView(node)) drawNode(node, { x: x(node), y: y(node), edge, width, stroke });
  }
  drawing.querySelector(`[data-node="${focused}"]`)?.focus({ preventScroll: true });
}

function drawNode(node, { x, y, edge, width, stroke }) {
  const group = add(drawing, "g", { "data-node": node });
  group.classList.toggle("match", node === matches[match]);
  if (!isFork(node)) {
    const row = { x: edge + 4, y: y - ROW / 2, width: width - edge, height: ROW };
    add(group, "rect", node === matches[match] ? { ...row, class: "mark" } : { ...row, fill: "#fff" });
    add(group, "line", { class: "leader", x1: x, x2: edge, y1: y, y2: y });
    add(group, "text", { class: "label", x: edge + 10, y }, caption(node));
    if (tree.bars) drawBars(group, tree.bars[node], width * 0.62, y, width * 0.36);
  }
  if (!children[node].length) return;
  group.classList.add("fork");
  group.setAttribute("tabindex", 0);
  group.setAttribute("role", "button");
  group.setAttribute("aria-label", tree.label[node]);
  group.setAttribute("aria-expanded", Boolean(isOpen[node]));
  add(group, "circle", { cx: x, cy: y, r: 4.5, stroke, fill: isOpen[node] ? "#fff" : stroke });
  if (tree.notes?.[node]) add(group, "text", { class: "note", x: x - 6, y: y - 7 }, tree.notes[node]);
}

// A folded clade is named by its size and its first row.
function caption(node) {
  if (!children[node].length) return tree.label[node];
  let first = node;
  while (children[first].length) first = children[first][0];
  return tree.label[node] + (tree.bars ? " …" : `: ${tree.label[first]}, …`);
}

function drawBars(group, shares, left, y, width) {
  add(group, "rect", { x: left - 6, y: y - ROW / 2, width: width * 2, height: ROW, fill: "#fff" });
  shares.forEach(([name, share], rank) => {
    const size = share * width, fill = tree.colours[rank];
    add(group, "rect", { x: left, y: y - 8, width: size, height: 16, fill, stroke: "#fff" });
    if (size > 4 + 7 * name.length) {
      const isDark = parseInt(fill.slice(3, 5), 16) < 128;
      add(group, "text", { class: "symbol", x: left + size / 2, y, fill: isDark ? "#fff" : "#000" }, name);
    }
    left += size;
  });
}

function refresh() {
  layOut();
  draw();
}

// Open the heaviest forks, those above the clusters first, until about a screenful of rows shows.
function overview() {
  const isSmall = children.filter((below) => !below.length).length <= WHOLE_ROWS;
  isOpen.fill(isSmall);
  const rank = (node) => tree.weight[node] + (tree.group?.[node] < 0 ? tree.weight[root] : 0);
  const closed = [root];
  for (let rows = 1; !isSmall && closed.length && rows < OVERVIEW_ROWS; ) {
    const node = closed.sort((a, b) => rank(a) - rank(b)).pop();
    isOpen[node] = 1;
    rows += children[node].length - 1;
    for (const child of children[node]) if (children[child].length) closed.push(child);
  }
  refresh();
}

function showMatch() {
  const node = matches[match], count = matches.length.toLocaleString("en");
  byId("matches").value = matches.length ? `${match + 1} of ${count}` : search.value && "No match";
  if (node !== undefined) {
    for (let above = tree.parent[node]; above >= 0; above = tree.parent[above]) isOpen[above] = 1;
    isOpen[node] = 0;
    layOut();
    view.scrollTop = rowOf[node] * ROW - view.clientHeight / 2;
  }
  draw();
}

search.addEventListener("input", () => {
  const wanted = search.value.toLowerCase(), label = (node) => tree.label[node].toLowerCase();
  const isFound = (node) => node < (tree.searched ?? Infinity) && label(node).includes(wanted);
  matches = wanted ? everyNode.filter(isFound) : [];
  matches.sort((a, b) => (label(b) === wanted) - (label(a) === wanted));
  match = 0;
  showMatch();
});

search.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !matches.length) return;
  match = (match + (event.shiftKey ? matches.length - 1 : 1)) % matches.length;
  showMatch();
});

const nodeAt = (event) => Number(event.target.closest("[data-node]")?.dataset.node ?? -1);

function toggle(event) {
  const node = nodeAt(event);
  if (!children[node]?.length) return;
  event.preventDefault();
  const before = rowOf[node];
  isOpen[node] ^= 1;
  layOut();
  view.scrollTop += (rowOf[node] - before) * ROW;
  draw();
}

drawing.addEventListener("click", toggle);
drawing.addEventListener("keydown", (event) => [" ", "Enter"].includes(event.key) && toggle(event));
drawing.addEventListener("mouseleave", () => (tip.hidden = true));
drawing.addEventListener("mousemove", (event) => {
  const node = nodeAt(event);
  tip.hidden = node < 0;
  if (tip.hidden) return;
  const facts = tree.details
    .map(({ name, first, values }) => [name, values[node - first] ?? ""])
    .filter(([, value]) => value !== "");
  tip.textContent = [tree.label[node], ...facts.map((fact) => fact.join(": "))].join("\n");
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.max(0, Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8))}px`;
});

byId("overview").addEventListener("click", overview);
byId("open-all").addEventListener("click", () => (isOpen.fill(1), refresh()));
view.addEventListener("scroll", draw);
addEventListener("resize", draw);
overview();
