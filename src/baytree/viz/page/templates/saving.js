// Taking things out of the page: on paper, as a picture, and as a table.

const PAPER = { width: 700, mostRows: 2000, sliceRows: 4 };
const PICTURE = { width: 900, mostRows: 500 };

// The tree as it is folded on the screen. If that is too long, more is folded, and a note says so.
function snapshot({ width, mostRows }) {
  const frame = frameOf(width);
  const isTooLong = layout.rows.length > mostRows;
  const shown = isTooLong
    ? layOut(openWithin(mostRows, subject.weight, (node) => isOpen[node]))
    : layout;
  const count = Math.min(shown.rows.length, mostRows); // The root alone may have more branches.
  if (isTooLong) {
    const how = count < shown.rows.length ? "Cut" : "Folded";
    frame.panel.key.push([
      "",
      [[`${how} to ${whole(count)} of the ${whole(layout.rows.length)} open lines`]],
    ]);
  }
  return { frame, shown, count };
}

// As a table, whose head comes again on every page, and whose slices no page break cuts.
function fillPaper() {
  const { frame, shown, count } = snapshot(PAPER);
  byId("paper").replaceChildren(drawKey(frame));
  const table = add(byId("paper"), "table");
  const [head, body] = ["thead", "tbody"].map((t) => add(table, t));
  const put = (part, picture) => add(add(part, "tr"), "td").append(picture);
  put(head, drawHead(frame));
  for (let first = 0; first < count; first += PAPER.sliceRows) {
    put(body, drawRows(frame, shown, first, Math.min(first + PAPER.sliceRows, count)));
  }
}

function wholePicture() {
  const { frame, shown, count } = snapshot(PICTURE);
  const parts = [drawHead(frame), drawRows(frame, shown, 0, count), drawKey(frame)];
  let height = 0;
  for (const part of parts) {
    part.setAttribute("y", height);
    height += Number(part.getAttribute("height")) + 4;
  }
  const picture = newPicture(frame.width, height);
  add(picture, "rect", { width: "100%", height: "100%", fill: "#fff" });
  picture.append(...parts);
  return new XMLSerializer().serializeToString(picture);
}

function save(name, content, type) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content], { type }));
  link.download = `${data.fileName}-${name}`;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

const saveSvg = () => save("tree.svg", wholePicture(), "image/svg+xml");

async function savePng() {
  const image = new Image();
  const canvas = document.createElement("canvas");
  image.src = `data:image/svg+xml,${encodeURIComponent(wholePicture())}`;
  await image.decode();
  const scale = Math.min(2, Math.sqrt(16e6 / (image.width * image.height))); // A phone's limit.
  Object.assign(canvas, { width: scale * image.width, height: scale * image.height });
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((png) => save("tree.png", png, "image/png"));
}

// As in `write_csv`, text that a spreadsheet would run as a formula gains a leading apostrophe.
function csvCell(value) {
  if (typeof value !== "string") return Number.isFinite(value) ? value : "";
  const isHarmless = /^([-+]+|[-+][\d.,]+(e[-+]?\d+)?%?)$/i.test(value);
  const text = /^([\t\r]|\s*[-+=@])/.test(value) && !isHarmless ? `'${value}` : value;
  return /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

// The byte order mark tells Excel that this is UTF-8.
function saveTable(name, lines) {
  const text = lines.map((line) => line.map(csvCell).join(",")).join("\r\n");
  save(`${name}.csv`, `\ufeff${text}\r\n`, "text/csv");
}
