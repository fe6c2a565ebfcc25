// Wire the controls to the canvas and the panel.

const BOXES_AT_FIRST = 60;
const OPEN_IF_FLAT = 500; // A graph with no scopes has no overview to give, so it opens whole up to this size.
const READABLE = 0.85; // the smallest zoom that the page chooses by itself
const byId = (id) => document.getElementById(id);
const [showPruned, showConstants] = ["show-pruned", "show-constants"].map(byId);

function showList() {
  if (search.value.trim()) showResults(search.value);
  else showSummary();
}

function select(node) {
  view.selected = node;
  showDetails(node, showList);
}

// Open the scopes around a node, and show it.
function goTo(node) {
  showPruned.checked ||= node.state === "pruned";
  showConstants.checked ||= node.isConstant;
  for (let scope = node.parent; scope; scope = scope.parent) scope.isOpen = true;
  select(node);
  redraw();
  if (view.zoom < 0.6) zoomBy(1 / view.zoom);
  bringToMiddle(node);
}

function closeAll(scope) {
  scope.isOpen = false;
  for (const member of scope.members) if (member.members) closeAll(member);
}

// Open scopes from the top down while the picture stays small. Those that are all pruned stay closed.
function openTheTop() {
  const isFlat = data.scopes.length === 1;
  const most = isFlat && nodes.filter(view.isShown).length <= OPEN_IF_FLAT ? Infinity : BOXES_AT_FIRST;
  const queue = [root];
  let boxes = 0;
  for (const scope of queue) {
    const members = scope.members.filter((member) => leaves(member).some(view.isShown));
    if (scope !== root && boxes + members.length > most) break;
    scope.isOpen = true;
    boxes += members.length;
    queue.push(...members.filter((member) => member.leaves?.some((node) => node.state !== "pruned")));
  }
}

function showLegend() {
  const key = (trait, text) => button(trait, () => showResults((search.value = `is:${trait}`)), text);
  for (const state of data.summary.pruning ? STATES : ["kept"]) {
    const name = data.summary.pruning ? state : "operators";
    byId("legend").append(key(state, `${number(data.counts[state] ?? 0)} ${name}`));
  }
  const present = new Set(nodes.map((node) => node.family));
  byId("families").append(...FAMILIES.filter((family) => present.has(family)).map((family) => key(family, family)));
}

view.isShown = (node) => (showPruned.checked || node.state !== "pruned") && (showConstants.checked || !node.isConstant);
view.onSelect = (node) => keepingInPlace(node, () => select(node));
search.addEventListener("input", showList);
search.addEventListener("keydown", (event) => event.key === "Enter" && panel.querySelector(".result")?.click());
for (const box of [showPruned, showConstants]) box.addEventListener("change", () => (redraw(), fit(READABLE)));
byId("close-all").addEventListener("click", () => (closeAll(root), redraw(), fit(READABLE)));
byId("zoom-in").addEventListener("click", () => zoomBy(1.25));
byId("zoom-out").addEventListener("click", () => zoomBy(0.8));
byId("fit").addEventListener("click", () => fit());
window.addEventListener("resize", resize);
watchThePointer();

document.title = byId("title").textContent = data.title;
showLegend();
showSummary();
openTheTop();
redraw();
fit(READABLE);
