// Building elements, and writing numbers. Text only ever enters the page as text nodes and attribute values.

const byId = (id) => document.getElementById(id);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style")
      Object.assign(element.style, value); // the policy forbids the attribute
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

// h("p.faint", {title: "…"}, children). The attributes are optional, and children that are false are left out.
function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  if (tag === "button") element.type = "button";
  return fill(element, children[0]?.constructor === Object ? children.shift() : {}, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const count = (number) => number.toLocaleString("en");
const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
const percent = (share) => `${100 * share}%`;

function duration(seconds) {
  if (seconds < 0.9995) return `${Number((1000 * seconds).toPrecision(seconds < 0.01 ? 2 : 3))} ms`;
  if (seconds < 59.95) return `${Number(seconds.toPrecision(3))} s`;
  const whole = Math.round(seconds);
  if (whole < 3600) return `${Math.floor(whole / 60)} min ${whole % 60} s`;
  return `${Math.floor(whole / 3600)} h ${Math.floor(whole / 60) % 60} min`;
}

function grouped(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (groups.has(key)) groups.get(key).push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

function announce(text) {
  byId("status").textContent = text;
}

const emptyView = (text) => h("p.empty", text);
const section = (title, ...children) => h("section", h("h3", title), children);
const table = (titles, rows) =>
  h(
    ".scroll",
    h(
      "table",
      h(
        "thead",
        h(
          "tr",
          titles.map((title) => h("th", title)),
        ),
      ),
      h("tbody", rows),
    ),
  );

// Its content is built when it is first opened.
function folded(title, build) {
  const ontoggle = () => element.children.length === 1 && element.append(build());
  const element = h("details", { ontoggle }, h("summary", title));
  return element;
}

// Shows `size` items at a time. `draw` gets them and returns an element.
function paged(items, size, draw) {
  const body = h(".page");
  const place = h("span");
  const last = Math.ceil(items.length / size) - 1;
  let page = -1;
  const show = (wanted) => {
    if (wanted < 0 || wanted > last || wanted === page) return;
    page = wanted;
    const shown = items.slice(page * size, (page + 1) * size);
    body.replaceChildren(draw(shown));
    body.scrollTop = 0;
    place.textContent = `${count(page * size + 1)}–${count(page * size + shown.length)} of ${count(items.length)}`;
    previous.setAttribute("aria-disabled", page === 0);
    next.setAttribute("aria-disabled", page === last);
  };
  const previous = h("button", { onclick: () => show(page - 1) }, "Previous");
  const next = h("button", { onclick: () => show(page + 1) }, "Next");
  show(0);
  const element = h(".paged", last > 0 && h(".pager", previous, place, next), body);
  return { element, reveal: (index) => show(Math.floor(index / size)) };
}

// Where the arrow keys go from `index`, among `length` things; undefined for another key.
function stepFor(event, index, length, [back, forward]) {
  const target = { [back]: index - 1, [forward]: index + 1, Home: 0, End: length - 1 }[event.key];
  if (target === undefined) return undefined;
  event.preventDefault();
  return Math.max(0, Math.min(length - 1, target));
}
