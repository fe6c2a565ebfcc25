// Draw the open part of the tree, and move about in it. Text enters the page only as text nodes.

const CHARACTER = { title: 7.3, caption: 6.1 }; // widths, in a monospaced font
const LONGEST_LABEL = 34;
const PADDING = 14;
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

function clipped(text) {
  return text.length > LONGEST_LABEL ? `…${text.slice(1 - LONGEST_LABEL)}` : text;
}

function labelsOf(item) {
  if (item.end) return [clipped(item.name), clipped(`${item.end} ${item.writes[0][1]}`)];
  if (!item.members) return [clipped(shortType(item)), clipped(item.name.split("/").at(-1))];
  const types = [...countBy(item.leaves.filter((node) => !node.isConstant), shortType)].sort((a, b) => b[1] - a[1]);
  const commonest = types.slice(0, 2).map(([type]) => type).join(", ");
  const caption = `${item.leaves.length} · ${commonest || "constants"}`;
  const cut = caption.length > LONGEST_LABEL ? `${caption.slice(0, LONGEST_LABEL - 1)}…` : caption;
  return [`${item.isOpen ? "−" : "+"} ${clipped(item.name)}`, item.isOpen ? "" : cut];
}

// Return an item's box: its size, and for an open scope the boxes and edges inside.
function measure(item, targets) {
  const [title, caption] = labelsOf(item);
  const width = Math.max(title.length * CHARACTER.title, caption.length * CHARACTER.caption) + 2 * PADDING;
  const box = { item, title, caption, order: item.order, width, height: item.members ? 50 : 38 };
  if (!item.isOpen) return box;
  const shown = item.members.filter((member) => leaves(member).some(view.isShown));
  const boxes = new Map(shown.map((member) => [member, measure(member, targets)]));
  for (const [member, inner] of boxes) inner.targets = [...(targets.get(member) ?? [])].map((to) => boxes.get(to));
  box.inside = { boxes: [...boxes.values()], ...arrange([...boxes.values()]) };
  box.width = Math.max(width, box.inside.width + 2 * PADDING);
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
    group.append(placed);
  }
  return group;
}

function drawButton({ item, title, caption }, kinds, action, ...shapes) {
  const element = shape("g", { class: kinds, role: "button", tabindex: 0 }, shape("title", {}, item.name), ...shapes);
  element.append(shape("text", { x: PADDING, y: 17 }, title));
  element.append(shape("text", { x: PADDING, y: 30, class: "caption" }, caption));
  element.addEventListener("click", action);
  element.addEventListener("keydown", (event) => event.key === "Enter" && action());
  return element;
}

function drawNode(box) {
  const { item, width, height } = box;
  const kinds = `node ${item.state} ${item.end ? "end" : ""} ${item === view.selected ? "selected" : ""}`;
  return drawButton(box, kinds, () => view.onSelect(item), shape("rect", { width, height, rx: item.end ? 16 : 5 }));
}

function drawScope(box) {
  const { item, width, height } = box;
  const counts = countBy(item.leaves, (node) => node.state);
  const gravest = ["unsupported", "custom", "kept", "pruned"].find((state) => counts.has(state));
  const shapes = [
    shape("rect", { class: "box", width, height, rx: 9 }),
    shape("rect", { class: "handle", width, height: item.isOpen ? HANDLE : height, rx: 9 }),
  ];
  // A bar of its operators' states, in which even a single one shows.
  const least = 5;
  let x = PADDING;
  for (const state of item.isOpen ? [] : STATES.filter((state) => counts.has(state))) {
    const share = least + ((width - 2 * PADDING - least * counts.size) * counts.get(state)) / item.leaves.length;
    shapes.push(shape("rect", { class: `share ${state}`, x, y: 37, width: share, height: 4 }));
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
