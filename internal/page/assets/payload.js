// Payloads: folded when long, and indented when they are JSON.

const foldLength = 900, foldLines = 14, colourLimit = 100_000, pieceLength = 20_000;

// indent lays out JSON without parsing it, so that large numbers stay exact. It returns [class, text] pairs.
function indent(json) {
  const tokens = [];
  let depth = 0;
  const newline = () => "\n" + "  ".repeat(clamp(depth, 0, 16));
  const next = /\{\s*\}|\[\s*\]|[^\s"{}[\],:]+|\S/g;
  for (let match; (match = next.exec(json)); ) {
    const token = match[0];
    if (token === '"') {
      let end = next.lastIndex;
      while (end < json.length && json[end] !== '"') end += json[end] === "\\" ? 2 : 1;
      next.lastIndex = ++end;
      const quoted = json.slice(match.index, end);
      // Encoding again undoes needless escapes, such as Go's for angle brackets.
      const plain = parseOr(quoted, null);
      tokens.push(["string", plain === null ? quoted : JSON.stringify(plain)]);
    } else if (token === ":") {
      if (tokens.length) tokens.at(-1)[0] = "key";
      tokens.push(["", ": "]);
    } else if (token === ",") tokens.push(["", "," + newline()]);
    else if (token === "{" || token === "[") tokens.push(["", token + (depth++, newline())]);
    else if (token === "}" || token === "]") tokens.push(["", (depth--, newline()) + token]);
    else tokens.push(["literal", token]);
  }
  return tokens;
}

// pieces cuts long text into blocks, which the browser lays out only when they are scrolled to.
function pieces(text) {
  const blocks = [];
  while (text) {
    let piece = head(text, pieceLength);
    if (piece.length < text.length) piece = piece.slice(0, piece.lastIndexOf("\n") + 1 || piece.length);
    blocks.push(html("div", { class: "piece" }, visible(piece)));
    text = text.slice(piece.length);
  }
  return blocks;
}

const joined = (tokens) => tokens.map(([, text]) => text).join("");

// coloured returns elements for the first length characters of the tokens.
function coloured(tokens, length) {
  const elements = [];
  for (const [kind, text] of tokens) {
    if (length <= 0) break;
    const shown = visible(head(text, length));
    elements.push(kind ? html("span", { class: kind }, shown) : shown);
    length -= text.length;
  }
  return elements;
}

function folded(text, style, tokenize) {
  const opening = tokenize(head(text, 4 * foldLength));
  const start = joined(opening);
  const length = Math.min(foldLength, start.split("\n", foldLines).join("\n").length);
  const body = html("div", { class: `payload ${style}` });
  if (text.length <= 4 * foldLength && start.length <= length + 80) return fill(body, {}, coloured(opening, Infinity));

  let full = true;
  const toggle = link(() => {
    full = !full;
    body.classList.toggle("full", full);
    if (!full) show(body, coloured(opening, length), "…");
    else if (text.length > colourLimit) show(body, pieces(joined(tokenize(text))));
    else show(body, coloured(tokenize(text), Infinity));
    toggle.textContent = full ? "Fold" : `Show full payload (${count(text.length, "character")})`;
    toggle.setAttribute("aria-expanded", full);
  });
  toggle.click();
  return html("div", { class: "fold" }, body, toggle);
}

const prose = (text, style = "prose") => folded(text, style, (part) => [["", part]]);

// textOrJSON indents text that is itself a JSON object or array, as the results of tools often are.
const textOrJSON = (text, style) => (/^[{[]/.test(text) && parseOr(text, null) ? folded(text, "json boxed", indent) : prose(text, style));

// payload shows JSON; a lone string is shown as the text it holds.
function payload(json) {
  const text = json.startsWith('"') && parseOr(json, "");
  return text ? textOrJSON(text, "prose boxed") : folded(json, "json boxed", indent);
}

// preview returns a payload's beginning, for a label.
function preview(json, length = 120) {
  const start = head(json, length + 1).replace(/\\u00(3c|3e|26)/g, (_, code) => String.fromCharCode(parseInt(code, 16)));
  return oneLine(json.startsWith('"') ? parseOr(json, start) : start, length);
}

function copyButton(title, text) {
  const button = html("button", { class: "small", "aria-live": "polite", click: copy }, title);
  // The clipboard API is missing from pages served over plain HTTP; the copy command works everywhere.
  function copy() {
    const supply = (event) => {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", supply);
    button.textContent = document.execCommand("copy") ? "Copied" : "Could not copy";
    document.removeEventListener("copy", supply);
    setTimeout(() => (button.textContent = title), 1500);
  }
  return button;
}
