// The side panel: the model's summary, a search's results, or one operator's details.

const MOST_ROWS = 200;
const panel = document.getElementById("panel");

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
  return button(`result ${node.state}`, () => goTo(node), `${shortType(node)} `, element("span", "", node.name));
}

function fill(...children) {
  panel.replaceChildren(...children);
  panel.scrollTop = 0;
}

function showSummary() {
  const { summary } = data;
  const { pruning } = summary;
  const tensor = ({ name, dtype, shape }) => {
    const sizes = shape?.map((size) => size ?? "?").join(", ") ?? "...";
    return row(name, `${dtype ?? "?"}[${sizes}]`);
  };
  const choice = (chosen) => (name) => row(name, name === chosen ? "shown" : "");
  const role = ([name, count]) => row(name, pruning ? `${count}, ${pruning.operators[name] ?? 0} pruned` : count);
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
    ...section("Inputs", summary.inputs, tensor),
    ...section("Outputs", summary.outputs, tensor),
    ...section("Likely outputs", summary.likely_outputs, tensor),
    ...section("Operators by role", Object.entries(summary.operators), role),
    ...section("Become custom ops", nodes.filter((node) => node.state === "custom"), result),
    ...section("Notes on pruning", pruning?.notes ?? [], paragraph),
    ...section("Pruned inputs", pruning?.inputs ?? [], (name) => row(name, "")),
    ...section("Pruned weights", pruning?.weights ?? [], (name) => row(name, "")),
  );
}

// Each word must occur in a node's type, scope or variables, or be its state.
function showResults(query) {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = nodes.filter((node) => {
    const weights = node.reads.filter(([, , writer]) => writer === null);
    node.text ??= [node.type, node.path.join("/"), ...[...node.writes, ...weights].map(([name]) => name)]
      .join(" ")
      .toLowerCase();
    return words.every((word) => word === node.state || node.text.includes(word));
  });
  fill(...(found.length ? section(`${found.length} found`, found, result) : [paragraph("Nothing matches.")]));
}

function showDetails(node, goBack) {
  const usual = { pruned: "Pruning removes it." }[node.state];
  const facts = Object.entries({ scope: node.path.join("/"), role: node.role, "built at": node.location });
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
