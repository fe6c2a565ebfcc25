// The side panel: the model's summary, a search's results, or one operator's details.

const MOST_ROWS = 200;
const panel = document.getElementById("panel");
const search = document.getElementById("search");

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function button(className, action, ...children) {
  const made = element("button", className, ...children);
  made.addEventListener("click", action);
  return made;
}

function row(name, value) {
  return element("div", "row", element("span", "", name), element("span", "", value));
}

function paragraph(text) {
  return element("p", "", text);
}

function notice(state, ...texts) {
  return element("div", `notice ${state}`, ...texts.filter(Boolean).map(paragraph));
}

function section(title, items, show) {
  if (!items.length) return [];
  const rest = items.length > MOST_ROWS ? [paragraph(`and ${items.length - MOST_ROWS} more`)] : [];
  return [element("h3", "", title), ...items.slice(0, MOST_ROWS).map(show), ...rest];
}

function result(node) {
  return button(`result ${node.tone}`, () => goTo(node), `${shortType(node)} `, element("span", "", node.name));
}

function fill(...children) {
  panel.replaceChildren(...children);
  panel.scrollTop = 0;
}

function number(count) {
  return count.toLocaleString("en");
}

function readable(bytes) {
  const rounded = Number(bytes.toPrecision(3));
  const power = Math.min(Math.floor(Math.log10(Math.max(rounded, 1)) / 3), 4);
  return `${rounded / 1000 ** power} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

function counted(count, pruned) {
  return pruned ? `${number(count)} (${number(pruned)} pruned)` : number(count);
}

function totals(weights) {
  const amount = (key, shown) => {
    const isLess = weights.kept && weights.kept[key] < weights[key];
    return shown(weights[key]) + (isLess ? ` (${shown(weights.kept[key])} after pruning)` : "");
  };
  return [
    ["tensors", amount("tensors", number)],
    ["elements", amount("elements", number)],
    ["size", amount("bytes", readable)],
  ];
}

function showSummary() {
  const { summary } = data;
  const { pruning } = summary;
  const find = (words) => () => showResults((search.value = words));
  const weight = ({ name, dtype, shape, bytes }) =>
    row(button("link", find(name), name), `${shortShape(`${dtype}[${shape.join(", ")}]`)} · ${readable(bytes)}`);
  const families = new Map(nodes.filter((node) => !node.becomes).map((node) => [node.type, node.family]));
  const type = ({ type: name, operators, pruned }) =>
    row(button(`result ${families.get(name) ?? "other"}`, find(`is:${name}`), name), counted(operators, pruned));
  const choice = (chosen) => (name) => row(name, name === chosen ? "shown" : "");
  const role = ([name, count]) => row(name, counted(count, pruning?.operators[name]));
  const problem = ({ cause, way_out: wayOut }) => {
    const box = notice("unsupported", cause, wayOut);
    box.append(...nodes.filter((node) => node.remark === cause).slice(0, 5).map(result));
    return box;
  };
  fill(
    summary.obstacle
      ? notice("unsupported", `It cannot be exported as it is: ${summary.obstacle}`)
      : notice("kept", "Every operator that pruning keeps can be exported."),
    ...section("Unsupported", summary.unsupported, problem),
    ...section("Graphs, by tag", summary.tags, choice(summary.tag)),
    ...section("Signatures", summary.signatures, choice(summary.signature)),
    ...Object.entries(data.ends).flatMap(([title, ends]) => section(title, ends, (pair) => row(...pair))),
    ...section("Weights", totals(summary.weights), (pair) => row(...pair)),
    ...section("Operators by role", Object.entries(summary.operators), role),
    ...section("Become custom ops", nodes.filter((node) => node.state === "custom"), result),
    ...section("Notes on pruning", pruning?.notes ?? [], paragraph),
    ...section("Operators by type", summary.operator_types, type),
    ...section("Weights by size", summary.weights.by_name, weight),
    ...section("Pruned inputs", pruning?.inputs ?? [], (name) => row(name, "")),
    ...section("Pruned weights", pruning?.weights ?? [], (name) => row(name, "")),
  );
}

// Each word must occur in a node's type, scope or variables, or be its state. After "is:" comes exactly
// its state, family or type.
function showResults(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = nodes.filter((node) => {
    const weights = node.reads.filter(([, , writer]) => writer === null);
    node.text ??= [node.type, node.becomes, node.path.join("/"), ...[...node.writes, ...weights].map(([name]) => name)]
      .join(" ")
      .toLowerCase();
    const traits = node.end ? [] : [node.state, node.family, node.type].map((trait) => `is:${trait.toLowerCase()}`);
    return words.every((word) => word === node.state || traits.includes(word) || node.text.includes(word));
  });
  fill(...(found.length ? section(`${found.length} found`, found, result) : [paragraph("Nothing matches.")]));
}

function showDetails(node, goBack) {
  const usual = { pruned: "Pruning removes it." }[node.state];
  const facts = Object.entries({
    scope: node.path.join("/"),
    "in inference": node.becomes,
    family: node.family,
    role: node.role,
    "built at": node.location,
  });
  const read = ([name, type, writer]) => row(nodes[writer] ? button("link", () => goTo(nodes[writer]), name) : name, type);
  fill(
    button("link", goBack, "← Back"),
    element("h2", "", node.type),
    paragraph(node.name),
    ...(node.remark || usual ? [notice(node.state, node.remark ?? usual, node.wayOut)] : []),
    ...facts.filter(([, value]) => value).map((fact) => row(...fact)),
    ...section("Reads", node.reads, read),
    ...section("Writes", node.writes, (pair) => row(...pair)),
    ...section("Read by", node.readers, result),
    ...section("Attributes", node.attributes ?? [], (pair) => row(...pair)),
  );
}
