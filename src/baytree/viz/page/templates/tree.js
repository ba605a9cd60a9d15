// The tree's shape, and where its nodes fall once some are folded. Nodes are numbered in preorder
// from the root, 0, so that those under a node follow it and nothing needs to recurse.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { labels } = data;
const shortLabel = (at) => data.shortLabels[at] ?? labels[at];

// The other half of `packed` in content.py.
function unpack([type, base64]) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new window[type](bytes.buffer);
}

const parent = unpack(data.parent);
const nodeCount = parent.length;
const lastChild = new Int32Array(nodeCount);
const childCount = new Int32Array(nodeCount);
const end = Int32Array.from(parent, (_, node) => node + 1); // The first node not under this one.
for (let node = nodeCount - 1; node > 0; node--) {
  const above = parent[node];
  if (childCount[above]++ === 0) [lastChild[above], end[above]] = [node, end[node]];
}
const isFork = (node) => childCount[node] > 0;

function childrenOf(node) {
  const children = [];
  for (let child = node + 1; child < end[node]; child = end[child]) children.push(child);
  return children;
}

// From the root's child down to the node itself.
function pathTo(node) {
  const path = [];
  for (; node > 0; node = parent[node]) path.push(node);
  return path.reverse();
}

// Leaves and folded forks take a row each, and an open fork lies midway between its children.
function layOut(isOpen) {
  const shown = [];
  const rows = [];
  const place = new Float32Array(nodeCount);
  const isRow = (node) => !(isOpen[node] && isFork(node));
  for (let node = 0; node < nodeCount; node = isRow(node) ? end[node] : node + 1) {
    shown.push(node);
    if (isRow(node)) place[node] = rows.push(node) - 1;
  }
  for (let at = shown.length - 1; at >= 0; at--) {
    const node = shown[at];
    if (!isRow(node)) place[node] = (place[node + 1] + place[lastChild[node]]) / 2;
  }
  return { shown, rows, place, isRow };
}

// Which of the forks that `mayOpen` to open, the heaviest first, to fill at most so many rows.
function openWithin(mostRows, weight, mayOpen = () => true) {
  const isOpen = new Uint8Array(nodeCount);
  const waiting = [0];
  for (let rows = 1; waiting.length && rows < mostRows;) {
    const node = waiting.sort((a, b) => weight(a) - weight(b) || b - a).pop();
    if (node > 0 && rows + childCount[node] - 1 > mostRows) continue;
    isOpen[node] = 1;
    rows += childCount[node] - 1;
    for (const child of childrenOf(node)) if (isFork(child) && mayOpen(child)) waiting.push(child);
  }
  return isOpen;
}
