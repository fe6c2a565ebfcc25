// Draw the open part of the tree, and move about in it. Text enters the page only as text nodes.

const CHARACTER = { title: 7.3, caption: 6.1 }; // widths, in a monospaced font
const LONGEST_LABEL = 34;
const LONGEST_WEIGHT = 22;
const MOST_STORED = 9; // lines for weights in a box
const MOST_SHAPES = 3; // lines beside its edges
const LINE = 13;
const BESIDE_EDGE = 6;
const PADDING = 12;
const HANDLE = 26; // the height of an open scope's title
const MARGIN = 32;

const viewport = document.getElementById("viewport");
const canvas = document.getElementById("canvas");
const view = { zoom: 1, selected: null, isShown: () => true, onSelect: () => {}, drawn: new Map(), size: null };

function shape(tag, attributes, ...children) {
  const element = document.createElementNS(canvas.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

function clipped(text, longest = LONGEST_LABEL) {
  return text.length > longest ? `…${text.slice(1 - longest)}` : text;
}

function labelsOf(item) {
  if (item.end) return [clipped(item.name), clipped(`${item.end} ${item.writes[0][1]}`)];
  if (!item.members) return [clipped(shortType(item)), clipped(item.scope ? item.name.split("/").at(-1) : item.name)];
  const types = [...countBy(item.leaves.filter((node) => !node.isConstant), shortType)].sort((a, b) => b[1] - a[1]);
  const commonest = types.slice(0, 2).map(([type]) => type).join(", ");
  const caption = `${item.leaves.length} · ${commonest || "constants"}`;
  const cut = caption.length > LONGEST_LABEL ? `${caption.slice(0, LONGEST_LABEL - 1)}…` : caption;
  return [`${item.isOpen ? "−" : "+"} ${clipped(item.name)}`, item.isOpen ? "" : cut];
}

function abridged(lines, most, rest) {
  return lines.length > most ? [...lines.slice(0, most - 1), rest(`and ${lines.length - most + 1} more`)] : lines;
}

function captionWidth(texts) {
  return Math.max(0, ...texts.map((text) => text.length * CHARACTER.caption));
}

// Return an item's box: its size, the shapes on its edges, and for an open scope the boxes and edges inside.
function measure(item, outgoing) {
  const [title, caption] = labelsOf(item);
  const asRow = ([name, type, value]) => [clipped(name, LONGEST_WEIGHT), clipped(value ?? shortShape(type))];
  const rows = abridged((item.stored ?? []).map(asRow), MOST_STORED, (text) => [text, ""]);
  const width = Math.max(title.length * CHARACTER.title, captionWidth([caption, ...rows.map((row) => row.join("  "))]));
  const height = item.members ? 50 : 38 + rows.length * LINE;
  const box = { item, title, caption, rows, order: item.order, width: width + 2 * PADDING, height };

  const { types = [] } = outgoing.get(item) ?? {};
  const shapes = new Set([...types].map((type) => clipped(shortShape(type))).filter(Boolean));
  box.shapes = abridged([...shapes], MOST_SHAPES, (text) => text);
  box.tail = { width: captionWidth(box.shapes) + BESIDE_EDGE, height: box.shapes.length * LINE };
  if (!item.isOpen) return box;

  const shown = item.members.filter((member) => leaves(member).some(view.isShown));
  const boxes = new Map(shown.map((member) => [member, measure(member, outgoing)]));
  for (const [member, inner] of boxes) {
    inner.targets = [...(outgoing.get(member)?.targets ?? [])].map((to) => boxes.get(to));
  }
  box.inside = { boxes: [...boxes.values()], ...arrange([...boxes.values()]) };
  box.width = Math.max(box.width, box.inside.width + 2 * PADDING);
  box.height = box.inside.height + HANDLE + PADDING + 4;
  return box;
}

function drawInside({ boxes, edges }, x, y) {
  const group = shape("g", { transform: `translate(${x} ${y})` });
  for (const edge of edges) {
    const isSelected = [edge.from.item, edge.to.item].includes(view.selected);
    const kinds = `edge ${edge.isUpward ? "upward" : ""} ${isSelected ? "selected" : ""}`;
    group.append(shape("path", { class: kinds, d: pathOf(edge) }));
  }
  for (const box of boxes) {
    const element = box.item.members ? drawScope(box) : drawNode(box);
    view.drawn.set(box.item, element);
    const placed = shape("g", { transform: `translate(${box.x} ${box.y})` }, element);
    if (box.inside) placed.append(drawInside(box.inside, (box.width - box.inside.width) / 2, HANDLE + 4));
    box.shapes.forEach((text, i) => {
      const place = { x: box.width / 2 + BESIDE_EDGE, y: box.height + (i + 1) * LINE - 1 };
      placed.append(shape("text", { ...place, class: "on-edge" }, text));
    });
    group.append(placed);
  }
  return group;
}

function drawButton({ item, title, caption }, kinds, action, ...shapes) {
  const element = shape("g", { class: kinds, role: "button", tabindex: 0 }, shape("title", {}, item.name), ...shapes);
  const isLayer = !item.members && !item.end;
  element.append(shape("text", { x: PADDING, y: isLayer ? 14 : 17, class: "name" }, title));
  element.append(shape("text", { x: PADDING, y: isLayer ? 32 : 30, class: "caption" }, caption));
  element.addEventListener("click", action);
  element.addEventListener("keydown", (event) => event.key === "Enter" && action());
  return element;
}

function drawNode(box) {
  const { item, width, height, rows } = box;
  const kinds = `node ${item.state} ${item.family ?? "end"} ${item === view.selected ? "selected" : ""}`;
  const shapes = [shape("rect", { width, height, rx: item.end ? 16 : 5 })];
  if (!item.end) shapes.push(shape("path", { class: "band", d: `M0 20V5q0-5 5-5H${width - 5}q5 0 5 5V20z` }));
  rows.forEach(([name, size], i) => {
    const y = 32 + (i + 1) * LINE;
    const sizeAtTheRight = shape("tspan", { x: width - PADDING, "text-anchor": "end" }, size);
    shapes.push(shape("text", { x: PADDING, y, class: "stored" }, `${name} `, sizeAtTheRight));
  });
  return drawButton(box, kinds, () => view.onSelect(item), ...shapes);
}

function drawScope(box) {
  const { item, width, height } = box;
  const counts = countBy(item.leaves, (node) => node.state);
  const gravest = ["unsupported", "custom", "kept", "pruned"].find((state) => counts.has(state));
  const shapes = [
    shape("rect", { class: "box", width, height, rx: 9 }),
    shape("rect", { class: "handle", width, height: item.isOpen ? HANDLE : height, rx: 9 }),
  ];
  // A bar of its operators' colours, in which even a single one shows.
  const tones = countBy(item.isOpen ? [] : item.leaves.filter(view.isShown), (node) => node.tone);
  const total = [...tones.values()].reduce((a, b) => a + b, 0);
  const least = Math.min(5, (width - 2 * PADDING) / tones.size);
  let x = PADDING;
  for (const tone of [...FAMILIES, ...STATES].filter((tone) => tones.has(tone))) {
    const share = least + ((width - 2 * PADDING - least * tones.size) * tones.get(tone)) / total;
    shapes.push(shape("rect", { class: `share ${tone}`, x, y: 37, width: share, height: 6 }));
    x += share;
  }
  const toggle = () => keepingInPlace(item, () => (item.isOpen = !item.isOpen));
  const element = drawButton(box, `scope ${gravest} ${item.isOpen ? "open" : "closed"}`, toggle, ...shapes);
  element.setAttribute("aria-expanded", item.isOpen);
  return element;
}

function redraw() {
  root.isOpen = true;
  view.drawn.clear();
  view.size = measure(root, edgesBetweenSiblings(view.isShown)).inside;
  canvas.replaceChildren(drawInside(view.size, 0, 0));
  resize();
}

// Leave half a window at each side, so that any box can be brought to the middle.
function resize() {
  const [side, top] = [viewport.clientWidth / 2 / view.zoom, MARGIN / view.zoom];
  const [width, height] = [view.size.width + 2 * side, view.size.height + top + viewport.clientHeight / 2 / view.zoom];
  canvas.setAttribute("viewBox", `${-side} ${-top} ${width} ${height}`);
  canvas.setAttribute("width", width * view.zoom);
  canvas.setAttribute("height", height * view.zoom);
}

function keepingInPlace(item, change) {
  const before = view.drawn.get(item).getBoundingClientRect();
  change();
  redraw();
  const after = view.drawn.get(item).getBoundingClientRect();
  viewport.scrollBy(after.left + after.width / 2 - before.left - before.width / 2, after.top - before.top);
  view.drawn.get(item).focus({ preventScroll: true });
}

function bringToMiddle(item) {
  view.drawn.get(item).scrollIntoView({ block: "center", inline: "center" });
}

// The point (x, y) of the window stays where it is.
function zoomBy(factor, x = viewport.clientWidth / 2, y = viewport.clientHeight / 2) {
  const zoom = Math.min(2.5, Math.max(0.02, view.zoom * factor));
  const moved = (scroll, at, margin) => ((scroll + at - margin) * zoom) / view.zoom + margin - at;
  const place = [moved(viewport.scrollLeft, x, viewport.clientWidth / 2), moved(viewport.scrollTop, y, MARGIN)];
  view.zoom = zoom;
  resize();
  viewport.scrollTo(...place);
}

function fit(smallest = 0) {
  const room = [viewport.clientWidth / view.size.width, viewport.clientHeight / view.size.height];
  zoomBy(Math.max(smallest, Math.min(1, 0.92 * Math.min(...room))) / view.zoom);
  viewport.scrollTo((view.size.width * view.zoom) / 2, 0);
}

function watchThePointer() {
  let dragged = 0;
  viewport.addEventListener("pointerdown", () => (dragged = 0));
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1 || event.pointerType !== "mouse") return;
    dragged += Math.hypot(event.movementX, event.movementY);
    viewport.scrollBy(-event.movementX, -event.movementY);
  });
  viewport.addEventListener("click", (event) => dragged > 4 && event.stopPropagation(), { capture: true });
  const onWheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = viewport.getBoundingClientRect();
    zoomBy(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
  };
  viewport.addEventListener("wheel", onWheel, { passive: false });
}
