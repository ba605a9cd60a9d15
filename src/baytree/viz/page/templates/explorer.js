// The tree on the screen: what is folded, selected and found. It is drawn in tiles of some rows,
// and only those near the view exist, so its size does not matter.

const TILE_ROWS = 16;
const WHOLE_ROWS = 80;
const [view, sheet, search, details] = ["view", "sheet", "search", "details"].map(byId);
const tiles = new Map();
let isOpen, layout, frame;
let trail = []; // The forks that only `goTo` has opened.
let selected = 0;
let described = 0;
let found = { nodes: [] };
let isFound = new Set();
let match = 0;

function reframe() {
  frame = frameOf(sheet.clientWidth, matchMedia("(pointer: coarse)").matches ? 32 : 22);
  byId("head").replaceChildren(drawHead(frame));
  byId("key").replaceChildren(drawKey(frame));
}

function refold() {
  layout = layOut(isOpen);
  sheet.style.height = `${layout.rows.length * frame.rowHeight}px`;
  for (const node of pathTo(selected).reverse()) if (!isOpen[parent[node]]) selected = parent[node];
  tiles.clear();
  sheet.replaceChildren();
  describe(selected);
}

// Bring the tiles up to date with the scrolling, the selection and the search.
function paint() {
  const height = TILE_ROWS * frame.rowHeight;
  const count = Math.ceil(layout.rows.length / TILE_ROWS);
  const first = Math.max(0, Math.floor(view.scrollTop / height) - 1);
  const stop = Math.min(count, Math.ceil((view.scrollTop + view.clientHeight) / height) + 1);
  for (const [at, tile] of tiles) {
    if (at >= first && at < stop) continue;
    tiles.delete(at);
    tile.remove();
  }
  for (let at = first; at < stop; at++) {
    if (tiles.has(at)) continue;
    const top = at * TILE_ROWS;
    const tile = drawRows(frame, layout, top, Math.min(top + TILE_ROWS, layout.rows.length));
    tile.style.top = `${at * height}px`;
    sheet.insertBefore(tile, sheet.children[at - first] ?? null);
    tiles.set(at, tile);
  }
  for (const group of sheet.querySelectorAll("[data-node]")) {
    const node = Number(group.dataset.node);
    group.id = `node-${node}`;
    group.setAttribute("role", "treeitem");
    group.setAttribute("aria-label", subject.label(node));
    group.setAttribute("aria-selected", node === selected);
    if (isFork(node)) group.setAttribute("aria-expanded", Boolean(isOpen[node]));
    group.classList.toggle("found", isFound.has(node));
    group.classList.toggle("within", selected > 0 && selected < node && node < end[selected]);
  }
  view.setAttribute("aria-activedescendant", `node-${selected}`);
}

function describe(node) {
  const { title, facts, remark, actions = [] } = subject.describe((described = node));
  details.replaceChildren();
  add(details, "h3", {}, title);
  const buttons = add(details, "p", { class: "buttons" });
  if (isFork(node)) {
    const thenTree = (action) => () => (action(), view.focus({ preventScroll: true }));
    addButton(
      buttons,
      isOpen[node] ? "Fold" : "Open",
      thenTree(() => setOpen(node, !isOpen[node])),
    );
    addButton(
      buttons,
      "Open all under it",
      thenTree(() => setOpen(node, true, end[node])),
    );
  }
  for (const [text, action] of actions) addButton(buttons, text, action);
  const list = add(details, "dl");
  for (const [name, value, colour] of facts) {
    add(list, "dt", {}, name);
    const cell = add(list, "dd");
    if (colour) add(cell, "i", { class: "swatch", style: `background: ${colour}` });
    add(cell, "bdi", {}, value);
  }
  if (remark) add(details, "p", { class: "about" }, remark);
}

// Select a node that is shown, and scroll no further than it takes to see it with a row to spare.
function select(node) {
  const y = layout.place[(selected = node)] * frame.rowHeight;
  const [least, most] = [y + 2 * frame.rowHeight - view.clientHeight, y - frame.rowHeight];
  view.scrollTop = clamp(view.scrollTop, least, most);
  describe(node);
  paint();
}

// Select any node, and put it near the top, clear of a phone's keyboard. The way to it stays open
// only until the next, so that a search leaves no trail.
function goTo(node) {
  for (const fork of trail) isOpen[fork] = 0;
  trail = pathTo(node)
    .map((step) => parent[step])
    .filter((fork) => !isOpen[fork]);
  for (const fork of trail) isOpen[fork] = 1;
  refold();
  bringIntoView();
  view.scrollTop = (layout.place[node] - 3) * frame.rowHeight;
  select(node);
}

// Open or fold the nodes from this one up to `stop`, while it stays where it is on the screen.
function setOpen(node, state, stop = node + 1) {
  const offset = layout.place[node] * frame.rowHeight - view.scrollTop;
  isOpen.fill(state, node, stop);
  trail = [];
  refold();
  view.scrollTop = layout.place[node] * frame.rowHeight - offset;
  select(node);
}

function overview() {
  const isSmall = childCount.filter((count) => !count).length <= WHOLE_ROWS;
  const fitting = Math.floor(parseFloat(getComputedStyle(view).maxHeight) / frame.rowHeight);
  return openWithin(isSmall ? Infinity : Math.max(subject.leastOverview, fitting), subject.weight);
}

function showFolded(state) {
  [isOpen, trail] = [state, []];
  refold();
  if (selected > 0) select(selected);
  else view.scrollTop = 0;
  paint();
}

function bringIntoView() {
  const { top, bottom } = byId("explorer").getBoundingClientRect();
  if (top < 0 || bottom > innerHeight) byId("explorer").scrollIntoView();
}

// `matches` has the `nodes`, and may have a `remark` on each to follow its number, an `answer` in
// place of both, and an `excuse` for having none.
function showMatches(matches) {
  [found, isFound, match] = [matches, new Set(matches.nodes), 0];
  stepMatch(0);
}

function stepMatch(step) {
  const { nodes, remark = () => "", excuse = "No match" } = found;
  const status = byId("matches");
  byId("stepping").hidden = nodes.length < 2;
  if (!nodes.length) {
    status.value = search.value && excuse;
    return paint();
  }
  match = (match + step + nodes.length) % nodes.length;
  const node = nodes[match];
  const tally = `${whole(match + 1)} of ${whole(nodes.length)}`;
  status.value = found.answer ?? `${tally} ${remark(node)}`.trim();
  goTo(node);
}
