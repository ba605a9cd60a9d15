// Finding the context that applies to a typed history.

const SEPARATOR = /[\s,;>→]/;

// A history may be typed as a context is written: "after ...␣a³".
function asPlainText(typed) {
  let text = typed.replace(/^(after )?(\.\.\.|…)/, "");
  if (!alphabet.includes("␣")) text = text.replaceAll("␣", " ");
  if (!areLetters) return text;
  const spellOut = (run, symbol, power) =>
    alphabet.includes(power[0]) ? run : symbol.repeat(Number(power.normalize("NFKC")));
  return text.replaceAll("\\n", "\n").replace(/(.)([⁰¹²³⁴⁵⁶⁷⁸⁹]{1,4})/gsu, spellOut);
}

// The code of the longest symbol that a text ends with, so a symbol may hold spaces; or else -1.
function lastSymbol(symbols, text) {
  const startsWord = (symbol) => areLetters || SEPARATOR.test(text.at(-symbol.length - 1) ?? " ");
  const fitting = symbols.filter((symbol) => symbol && text.endsWith(symbol) && startsWord(symbol));
  return symbols.indexOf(fitting.sort((a, b) => b.length - a.length)[0]);
}

// A history's codes, latest first, as far back as it matters and can be read; and the text before.
function readHistory(text) {
  const farthest = Math.max(0, ...questions.map((question) => question.lag ?? 0));
  const lowered = alphabet.map((symbol) => symbol.toLowerCase());
  const codes = [];
  while (text && codes.length <= farthest) {
    let code = lastSymbol(alphabet, text);
    if (code < 0) code = lastSymbol(lowered, text.toLowerCase());
    if (code >= 0) {
      codes.push(code);
      text = text.slice(0, -alphabet[code].length);
    } else if (SEPARATOR.test(text.at(-1))) {
      text = text.slice(0, -1);
    } else {
      break;
    }
  }
  return { codes, unread: text };
}

// Walk down by the history. Where a split asks about something else, every branch may apply.
function findContexts(typed) {
  if (!isOwnPast && typed.includes("=")) return findAnswers(typed);
  const { codes, unread } = readHistory(asPlainText(typed));
  const nodes = [];
  const waiting = [0];
  const stranger = unread && (areLetters ? [...unread].at(-1) : unread.split(SEPARATOR).at(-1));
  if (!codes.length && stranger) {
    const holds = (node) =>
      answersAt(node)[symbolOf[node]]?.toLowerCase().includes(typed.toLowerCase());
    for (let node = 1; node < nodeCount; node++) if (holds(node)) nodes.push(node);
    nodes.sort((a, b) => depth[a] - depth[b]);
    const excuse = `“${stranger}” is not one of the symbols.`;
    return { nodes, remark: () => "contexts with such a symbol", excuse };
  }
  while (waiting.length) {
    const node = waiting.pop();
    const lag = questions[depth[node]]?.lag;
    const children = childrenOf(node);
    const own = children.find((child) => lag && symbolOf[child] === codes[lag - 1]);
    if (!children.length || lag > codes.length) nodes.push(node);
    else if (!lag) children.reverse().forEach((child) => waiting.push(child));
    else if (own) waiting.push(own);
    else nodes.push(children.find(isRest) ?? node);
  }
  if (isOwnPast) return { nodes, answer: explain(nodes[0], codes.length, stranger) };
  return { nodes, remark: () => "contexts that may apply, as the other answers decide" };
}

// The shortest contexts that have all of some answers, as "x[-3]=1 & phase=2".
function findAnswers(typed) {
  const wanted = typed
    .split(/[&,]/)
    .map((term) => term.trim().replaceAll(" ", "␣"))
    .filter(Boolean);
  const nodes = [];
  for (let node = 1; node < nodeCount; node++) {
    const answers = labels[node].replaceAll(" & ", "\n").replaceAll(" ", "␣").split("\n");
    if (!wanted.every((term) => answers.includes(term))) continue;
    nodes.push(node);
    node = end[node] - 1;
  }
  return { nodes };
}

function explain(node, length, stranger) {
  const lag = questions[depth[node]]?.lag;
  const name = `“${labels[node]}”`; // It may end in a comma or a stop.
  if (nodeCount === 1) return "No history makes a difference.";
  if (isRest(node)) return `That history was seen rarely or never. It is among ${name}.`;
  if (isFork(node) && lag > length) {
    const why = stranger ? `, but “${stranger}” is not one of the symbols` : "";
    return `After ${name}, what came earlier matters too${why}.`;
  }
  if (isFork(node) || isCutShort[node])
    return `The longest context in this page for it is ${name}.`;
  return `The context that applies is ${name}: nothing earlier makes a difference.`;
}
