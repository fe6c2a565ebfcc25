// Place one scope's boxes in rows, so that edges run downwards and seldom cross.

const GAP = { across: 18, down: 20, lane: 7 };
const SWEEPS = 6;
const NARROWEST_SHELF = 720;
const LANE = { width: 0, height: 0, tail: { width: 0, height: 0 } };

// Each box has a width, a height, an order, `targets`, and a `tail`: the room for text at the right of its
// edges. Give it an x and a y, and return the edges.
function arrange(boxes) {
  const linked = new Set(boxes.flatMap((box) => (box.targets.length ? [box, ...box.targets] : [])));
  const { rows, edges } = inRows(inFlowOrder([...linked]));
  untangle(rows);
  const size = stack(rows);
  shelve(boxes.filter((box) => !linked.has(box)), size);
  return { edges, ...size };
}

// Scopes can feed each other both ways. Then the one that runs earlier goes first.
function inFlowOrder(boxes) {
  const waiting = boxes.sort((a, b) => a.order - b.order);
  const unmet = countBy(boxes.flatMap((box) => box.targets), (box) => box);
  const sorted = [];
  while (waiting.length) {
    const [next] = waiting.splice(Math.max(0, waiting.findIndex((box) => !unmet.get(box))), 1);
    for (const target of next.targets) unmet.set(target, unmet.get(target) - 1);
    sorted.push(next);
  }
  return sorted;
}

function inRows(boxes) {
  boxes.forEach((box, turn) => Object.assign(box, { turn, row: 0, above: [], below: [], later: [] }));
  const edges = boxes.flatMap((from) => from.targets.map((to) => ({ from, to, isUpward: to.turn < from.turn })));
  for (const edge of edges) {
    [edge.top, edge.bottom] = edge.isUpward ? [edge.to, edge.from] : [edge.from, edge.to];
    edge.top.later.push(edge.bottom);
  }
  for (const box of boxes) for (const next of box.later) next.row = Math.max(next.row, box.row + 1);
  // Then each sinks to just above its first reader, which keeps side branches short.
  for (const box of boxes.toReversed()) {
    if (box.later.length) box.row = Math.min(...box.later.map((next) => next.row)) - 1;
  }
  const rows = [];
  const put = (box) => ((rows[box.row] ??= []).push(box), box);
  const join = (upper, lower) => (upper.below.push(lower), lower.above.push(upper), lower);
  for (const box of boxes) put(box).lane = [box];
  // A long edge keeps a lane free in each row that it passes. Edges from one box share it.
  for (const edge of edges) {
    const { lane } = edge.top;
    while (lane.at(-1).row < edge.bottom.row - 1) {
      lane.push(join(lane.at(-1), put({ ...LANE, row: lane.at(-1).row + 1, above: [], below: [] })));
    }
    edge.stops = lane.slice(0, edge.bottom.row - edge.top.row);
    edge.stops.push(join(edge.stops.at(-1), edge.bottom));
  }
  return { rows, edges };
}

function untangle(rows) {
  const mean = (boxes) => boxes.reduce((sum, box) => sum + box.centre, 0) / boxes.length;
  const settle = (row, neighboursOf, mayReorder) => {
    for (const box of row) box.wish = neighboursOf(box).length ? mean(neighboursOf(box)) : (box.centre ?? 0);
    if (mayReorder) row.sort((a, b) => a.wish - b.wish);
    pack(row);
  };
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const row of rows) settle(row, (box) => box.above, true);
    for (const row of rows.toReversed()) settle(row, (box) => box.below, true);
  }
  // The order is now fixed. Start again from centred rows, because those sweeps drift sideways.
  for (const row of rows) settle(row, () => [{ centre: 0 }], false);
  for (let sweep = 0; sweep < SWEEPS; sweep++) {
    for (const row of rows) settle(row, (box) => [...box.above, ...box.below], false);
  }
  // Straighten the chains.
  const isLink = (box) => box.above.length === 1 && new Set(box.above[0].below).size === 1;
  for (const row of rows) settle(row, (box) => (isLink(box) ? box.above : []), false);
}

function rightOfCentre(box) {
  return Math.max(box.width / 2, box.tail.width);
}

// Put a row's boxes as near to their wishes as they fit: those that would overlap move as one.
function pack(row) {
  const clumps = [];
  let used = 0;
  for (const box of row) {
    const gap = box.width ? GAP.across : GAP.lane;
    box.offset = used + (box.width + gap) / 2;
    used = box.offset + rightOfCentre(box) + gap / 2;
    let clump = { boxes: [box], shift: box.wish - box.offset };
    while (clumps.length && clumps.at(-1).shift > clump.shift) {
      const left = clumps.pop();
      const boxes = [...left.boxes, ...clump.boxes];
      clump = { boxes, shift: (left.shift * left.boxes.length + clump.shift * clump.boxes.length) / boxes.length };
    }
    clumps.push(clump);
  }
  for (const { boxes, shift } of clumps) for (const box of boxes) box.centre = box.offset + shift;
}

function stack(rows) {
  const left = Math.min(...rows.map(([first]) => first.centre - first.width / 2));
  const size = { width: 0, height: 0 };
  for (const row of rows) {
    const y = size.height && size.height + GAP.down;
    size.height = y + Math.max(...row.map((box) => box.height + box.tail.height));
    for (const box of row) {
      Object.assign(box, { x: box.centre - left - box.width / 2, y, rowEnd: size.height });
      size.width = Math.max(size.width, box.centre - left + rightOfCentre(box));
    }
  }
  return size;
}

// Boxes with no edges go underneath, like words in a paragraph.
function shelve(boxes, size) {
  const limit = Math.max(size.width, NARROWEST_SHELF);
  let [x, y] = [Infinity, 0];
  for (const box of boxes) {
    if (x + box.width > limit) [x, y] = [0, size.height && size.height + GAP.across];
    Object.assign(box, { x, y });
    size.width = Math.max(size.width, x + box.width);
    size.height = Math.max(size.height, y + box.height);
    x += box.width + GAP.across;
  }
}

// Return an edge as an SVG path, with an arrowhead where it arrives.
function pathOf({ stops, isUpward }) {
  const middle = (box) => box.x + box.width / 2;
  const [first, last] = [stops[0], stops.at(-1)];
  let path = `M${middle(first)} ${first.y + first.height}`;
  stops.slice(1).forEach((next, i) => {
    const bend = stops[i].rowEnd + GAP.down / 2;
    path += `V${stops[i].rowEnd}C${middle(stops[i])} ${bend} ${middle(next)} ${bend - 6} ${middle(next)} ${next.y}`;
  });
  return path + (isUpward ? `M${middle(first)} ${first.y + first.height}m-3 5l3-5 3 5` : `M${middle(last)} ${last.y}m-3-5l3 5 3-5`);
}
