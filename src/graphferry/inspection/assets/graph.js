// The tree of scopes and nodes, and the edges between the members of each scope.

const STATES = ["kept", "pruned", "custom", "unsupported"];
const FAMILIES = [
  ...["convolution", "dense", "attention", "recurrent", "normalization", "activation", "pooling", "arithmetic"],
  ...["shape", "creation", "image", "text", "quantization", "control", "training", "other"],
];
const MOST_MEMBERS = 90; // A scope with more is split into runs, so that no layout is ever large.
const LONGEST_RUN = 48;

const data = JSON.parse(document.getElementById("data").textContent);
const nodes = data.nodes.map((node, order) => ({ ...node, order, readers: [] }));
const root = buildTree();

function buildTree() {
  const scopes = data.scopes.map((scope) => ({ ...scope, members: [] }));
  for (const scope of scopes.slice(1)) scopes[scope.parent].members.push(scope);
  for (const node of nodes) {
    scopes[node.scope].members.push(node);
    node.sources = [...new Set(node.reads.map(([, , writer]) => nodes[writer]).filter(Boolean))];
    for (const source of node.sources) source.readers.push(node);
    const isMadeOfNothing = !node.end && !node.reads.length && node.writes.length > 0;
    node.isConstant = (node.isStored || isMadeOfNothing) && node.state !== "unsupported";
    node.tone = node.state === "kept" ? node.family : node.state;
    node.path = [];
    for (let s = node.scope; s; s = data.scopes[s].parent) node.path.unshift(data.scopes[s].name);
  }
  const top = tidied(scopes[0], true);
  adopt(top, 0);
  return top;
}

function leaves(item) {
  return item.leaves ?? [item];
}

// Drop empty scopes, merge those that hold just one thing, and split long ones.
function tidied(item, isRoot) {
  if (!item.members) return item;
  const members = item.members.map((member) => tidied(member)).filter(Boolean);
  if (!isRoot && !members.length) return null;
  if (!isRoot && members.length === 1) {
    const [only] = members;
    if (only.members) return Object.assign(only, { name: `${item.name}/${only.name}` });
    if (!item.isBlock) return only;
  }
  members.sort((a, b) => a.order - b.order);
  let inner = members.filter((member) => !member.end);
  while (inner.length > MOST_MEMBERS) inner = runs(inner);
  return newScope(item.name, [...inner, ...members.filter((member) => member.end)]);
}

function newScope(name, members) {
  const all = members.flatMap(leaves);
  const orders = all.map((node) => node.order).sort((a, b) => a - b);
  // The median, because a scope's constants and initializers can come long before its work.
  return { name, members, leaves: all, order: orders[orders.length >> 1], isOpen: false };
}

// Group consecutive members, and cut where the fewest values cross.
function runs(members) {
  const place = new Map(members.flatMap((member, i) => leaves(member).map((node) => [node, i])));
  const crossing = new Array(members.length + 1).fill(0);
  for (const [node, from] of place) {
    const to = node.readers.reduce((last, reader) => Math.max(last, place.get(reader) ?? from), from);
    crossing[from + 1] += 1;
    crossing[to + 1] -= 1;
  }
  for (let i = 1; i < crossing.length; i++) crossing[i] += crossing[i - 1];
  const result = [];
  for (let start = 0, before = 0; start < members.length; ) {
    let end = Math.min(start + LONGEST_RUN, members.length);
    for (let cut = end; end < members.length && cut >= start + LONGEST_RUN / 2; cut--) {
      if (crossing[cut] < crossing[end]) end = cut;
    }
    const run = newScope("", members.slice(start, end));
    run.name = `operators ${before + 1}–${(before += run.leaves.length)}`;
    result.push(run);
    start = end;
  }
  return result;
}

function adopt(scope, depth) {
  for (const member of scope.members) {
    Object.assign(member, { parent: scope, depth: depth + 1 });
    if (member.members) adopt(member, depth + 1);
  }
}

// Return the shown nodes whose results a node reads, each with the type. An edge runs on through a hidden
// dropout or call.
function shownSources(node, isShown) {
  const reads = new Set(node.reads); // which grows, but takes each only once
  const found = [];
  for (const [, type, writer] of reads) {
    const source = nodes[writer];
    if (source && isShown(source)) found.push([source, type]);
    else source?.passesOn?.forEach((read) => reads.add(read));
  }
  return found;
}

// Return, for each shown item, the members of its own scope that read it, and the types that they get.
function edgesBetweenSiblings(isShown) {
  const outgoing = new Map();
  for (const node of nodes.filter(isShown)) {
    for (const [source, type] of shownSources(node, isShown)) {
      let [from, to] = [source, node];
      while (from.parent !== to.parent) {
        if (from.depth >= to.depth) from = from.parent;
        else to = to.parent;
      }
      if (!outgoing.has(from)) outgoing.set(from, { targets: new Set(), types: new Set() });
      outgoing.get(from).targets.add(to);
      outgoing.get(from).types.add(type);
    }
  }
  return outgoing;
}

function countBy(items, keyOf) {
  const counts = new Map();
  for (const item of items) counts.set(keyOf(item), (counts.get(keyOf(item)) ?? 0) + 1);
  return counts;
}

// "float32[?, 3]" becomes "?×3". Only other dtypes are worth their room. A lone size keeps its brackets, or it
// would look like a value.
function shortShape(type) {
  const [, dtype, sizes] = type.match(/^(.*?)\[(.*)\]$/s);
  let shape = sizes.includes(", ") ? sizes.replaceAll(", ", "×") : `[${sizes}]`;
  if (sizes === "") shape = "scalar";
  if (sizes === "...") shape = "";
  return ["float32", "?", "opaque ?"].includes(dtype) ? shape : `${dtype} ${shape}`.trim();
}

function shortType(node) {
  const withoutDialect = (type) => type.slice(type.indexOf(".") + 1);
  return [node.type, node.becomes].filter(Boolean).map(withoutDialect).join(" → ");
}
