// Mouse, touch and keyboard; and the start of it all.

const nodeAt = (event) => Number(event.target.closest("[data-node]")?.dataset.node ?? selected);
const preview = (node) => node !== described && describe(node);

sheet.addEventListener("click", (event) => {
  const node = nodeAt(event);
  if (event.target.closest(".knob")) setOpen(node, !isOpen[node]);
  else select(node);
});
sheet.addEventListener("dblclick", (event) => {
  if (!event.target.closest(".knob") && isFork(selected)) setOpen(selected, true);
});
sheet.addEventListener(
  "pointermove",
  (event) => event.pointerType === "mouse" && preview(nodeAt(event)),
);
sheet.addEventListener("pointerleave", () => preview(selected));
view.addEventListener("scroll", () => (preview(selected), paint()));

// From an open fork, which may lie between two rows, a step goes to the nearest.
function moveBy(rows) {
  const from = rows > 0 ? Math.floor(layout.place[selected]) : Math.ceil(layout.place[selected]);
  select(layout.rows[clamp(from + rows, 0, layout.rows.length - 1)]);
}

const pageRows = () => Math.max(1, Math.floor(view.clientHeight / frame.rowHeight) - 1);
const toggle = () => isFork(selected) && setOpen(selected, !isOpen[selected]);
const KEYS = {
  ArrowDown: () => moveBy(1),
  ArrowUp: () => moveBy(-1),
  PageDown: () => moveBy(pageRows()),
  PageUp: () => moveBy(-pageRows()),
  End: () => moveBy(nodeCount),
  Home: () => moveBy(-nodeCount),
  ArrowLeft: () => select(Math.max(0, parent[selected])),
  ArrowRight: () => (layout.isRow(selected) ? toggle() : select(selected + 1)),
  Enter: toggle,
  " ": toggle,
  "*": () => setOpen(selected, true, end[selected]),
  "/": () => search.focus(),
};

view.addEventListener("keydown", (event) => {
  if (!(event.key in KEYS) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key]();
});

search.addEventListener("input", () =>
  showMatches(search.value ? subject.find(search.value) : { nodes: [] }),
);
search.addEventListener("keydown", (event) => {
  if (event.key === "Enter") stepMatch(event.shiftKey ? -1 : 1);
  if (event.key !== "ArrowDown") return;
  event.preventDefault();
  view.focus();
});

const BUTTONS = {
  previous: () => stepMatch(-1),
  next: () => stepMatch(1),
  overview: () => showFolded(overview()),
  "open-all": () => showFolded(isOpen.fill(1)),
  "save-png": savePng,
  "save-svg": saveSvg,
  print: () => print(),
};
for (const id in BUTTONS) byId(id).addEventListener("click", BUTTONS[id]);
addEventListener("beforeprint", fillPaper);
addEventListener("afterprint", () => byId("paper").replaceChildren());

document.body.classList.add("scripted");
reframe();
showFolded(overview());
new ResizeObserver(() => {
  if (!sheet.clientWidth) return; // Hidden, for printing.
  if (sheet.clientWidth !== frame.width)
    requestAnimationFrame(() => (reframe(), refold(), paint()));
  else paint();
}).observe(view);
