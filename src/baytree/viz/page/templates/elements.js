// Making elements and phrases. Users' text enters the page through `textContent` alone.

const FONT = "system-ui, 'Segoe UI', Helvetica, Arial, sans-serif";
const INK = "#333";
const MUTED = "#595959";
const FAINT = "#ccc";
const LABEL_SIZE = 13;
const TWO_LINES = 28;

function add(owner, tag, attributes = {}, text = "") {
  const element = document.createElementNS(owner.namespaceURI, tag);
  for (const name in attributes) element.setAttribute(name, attributes[name]);
  element.textContent = text;
  return owner.appendChild(element);
}

// It is styled by attributes, not by the page's style sheet, so it looks the same once saved.
function newPicture(width, height, top = 0) {
  const picture = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const attributes = { width, height, viewBox: `0 ${top} ${width} ${height}`, fill: INK };
  for (const name in attributes) picture.setAttribute(name, attributes[name]);
  picture.style.cssText = `font-family: ${FONT}; white-space: pre`;
  return picture;
}

const ruler = document.createElement("canvas").getContext("2d");
ruler.font = `100px ${FONT}`;
const widthOf = (text, size) => (ruler.measureText(text).width * size) / 100;

// Text centred on `y`. If it is wider than `room`, it is squeezed and not cut.
function write(owner, text, x, y, { size = 11, room = Infinity, anchor = "start", ...rest } = {}) {
  const style = { "font-size": size, "text-anchor": anchor, ...rest };
  if (room < Infinity && widthOf(text, size) > room) {
    Object.assign(style, { textLength: room, lengthAdjust: "spacingAndGlyphs" });
  }
  return add(owner, "text", { x, y: y + 0.35 * size, ...style }, text);
}

function writeDownTo(owner, text, x, y) {
  add(owner, "text", { x, y, "font-size": 11, "text-anchor": "end", "writing-mode": "tb" }, text);
}

// Text that is too wide gets smaller, and then takes two lines.
function writeWhole(owner, text, x, y, { size = LABEL_SIZE, ...style }) {
  const fitting = [size, 11].find((each) => widthOf(text, each) <= style.room);
  if (fitting) return write(owner, text, x, y, { ...style, size: fitting });
  const letters = [...text];
  const middle = Math.ceil(letters.length / 2);
  const breaks = [0, 1, -1, 2, -2, 3, -3].map((shift) => middle + shift);
  const cut = breaks.find((at) => " _-…␣".includes(letters[at - 1])) ?? middle;
  write(owner, letters.slice(0, cut).join(""), x, y - 6, style);
  write(owner, letters.slice(cut).join(""), x, y + 6, style);
}

const inkOn = (colour) => (parseInt(colour.slice(3, 5), 16) < 128 ? "#fff" : "#000");
const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const whole = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const rounded = (value, digits = 4) => String(Number(value.toPrecision(digits)));

function percent(share) {
  if (share > 0.999) return ">99.9%";
  if (share < 0.001) return "<0.1%";
  return `${(100 * share).toFixed(share > 0.095 && share < 0.99 ? 0 : 1)}%`;
}

function addButton(owner, text, action) {
  add(owner, "button", { type: "button" }, text).addEventListener("click", action);
}
