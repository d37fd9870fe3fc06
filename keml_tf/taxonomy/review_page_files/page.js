// User text enters the document only through append(), textContent and title, never as markup.
const PAGE_SIZE = 100;
const MAX_MATCH_COUNT = 200;
const SEARCH_DELAY_MS = 150;
const DECISIONS = ["accept", "reject"];
const EXISTING_LINK = "existing"; // in place of a decision, which such a link does not need

const getElement = (id) => document.getElementById(id);
const foldText = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const formatCount = (count) => count.toLocaleString("en");
const getChangeKey = (change) =>
  JSON.stringify([change.action, change.child_id || change.child, change.parent_id]);

const data = JSON.parse(getElement("data").textContent);
const suggestions = data.suggestions;
const concepts = buildConcepts();
const roots = findRoots();
let hasUnsavedDecisions = false;

function buildConcepts() {
  const byId = new Map();
  for (const [id, label, alternativeLabels, definition] of data.concepts) {
    byId.set(id, {
      id,
      label,
      tooltip: [definition, alternativeLabels.join("; "), id].filter(Boolean).join("\n"),
      searchText: foldText([label, ...alternativeLabels].join("\n")),
      children: [],
      additions: [], // suggested children and labels
      linkSuggestions: new Map(), // by the ID of an existing child
    });
  }
  for (const [child, parent] of data.links) byId.get(parent).children.push(byId.get(child));
  const collator = new Intl.Collator();
  for (const concept of byId.values()) {
    concept.children.sort((first, second) => collator.compare(first.label, second.label));
  }
  suggestions.forEach((suggestion, index) => {
    const { action, child, child_id: childId, parent_id: parentId } = suggestion.change;
    Object.assign(suggestion, { index, searchText: foldText(child) });
    const parent = byId.get(parentId);
    if (action === "add" && parent.children.includes(byId.get(childId))) {
      suggestion.decision = EXISTING_LINK;
    } else if (action === "add" || action === "add_label") {
      parent.additions.push(suggestion);
    } else {
      parent.linkSuggestions.set(childId, suggestion);
    }
  });
  return byId;
}

/** Returns the top concepts and an entry to each unreachable cycle, and sets `treeParent`. */
function findRoots() {
  const childIds = new Set(data.links.map(([child]) => child));
  const topConcepts = [...concepts.values()].filter((concept) => !childIds.has(concept.id));
  topConcepts.sort((first, second) => first.label.localeCompare(second.label));
  const innerConcepts = [...concepts.values()].filter((concept) => concept.children.length);
  const found = [];
  for (const root of [...topConcepts, ...innerConcepts]) {
    if (root.treeParent !== undefined) continue;
    root.treeParent = null;
    found.push(root);
    const queue = [root];
    for (const concept of queue) {
      for (const child of concept.children) {
        if (child.treeParent !== undefined) continue;
        child.treeParent = concept;
        queue.push(child);
      }
    }
  }
  return found;
}

function getPath(concept) {
  const path = [];
  for (let node = concept; node; node = node.treeParent) path.unshift(node);
  return path;
}

function createElement(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children);
  return element;
}

function createButton(className, text, onClick) {
  const button = createElement("button", className, text);
  button.addEventListener("click", onClick);
  return button;
}

// Decisions

function createControls(suggestion) {
  const controls = [];
  if (suggestion.score !== null) {
    const meter = Object.assign(document.createElement("meter"), { value: suggestion.score });
    controls.push(meter, createElement("span", "score", suggestion.score.toFixed(2)));
  }
  if (suggestion.decision === EXISTING_LINK) return controls;
  for (const [decision, text] of [["accept", "Accept"], ["reject", "Reject"]]) {
    const button = createButton(decision, text, () => {
      // An induced link is either kept or removed; other suggestions may stay undecided.
      const isUndo = suggestion.decision === decision && suggestion.change.action !== "link";
      suggestion.decision = isUndo ? "" : decision;
      hasUnsavedDecisions = true;
      showDecisions();
    });
    Object.assign(button.dataset, { index: suggestion.index, decision });
    button.ariaPressed = suggestion.decision === decision;
    controls.push(button);
  }
  return controls;
}

function showDecisions() {
  for (const button of document.querySelectorAll("button[data-decision]")) {
    button.ariaPressed = suggestions[button.dataset.index].decision === button.dataset.decision;
  }
  const count = (decision) => formatCount(suggestions.filter((s) => s.decision === decision).length);
  getElement("status").textContent =
    `${count("accept")} accepted, ${count("reject")} rejected, ${count("")} undecided`;
}

function saveDecisions() {
  const rows = suggestions
    .filter((suggestion) => DECISIONS.includes(suggestion.decision))
    .map(({ decision, change }) => JSON.stringify({ decision, ...change }));
  const blob = new Blob([`[\n${rows.join(",\n")}\n]\n`], { type: "application/json" });
  const link = document.createElement("a");
  Object.assign(link, { href: URL.createObjectURL(blob), download: "decisions.json" }).click();
  hasUnsavedDecisions = false;
}

async function loadDecisions(file) {
  let decisions;
  try {
    const rows = JSON.parse(await file.text());
    const decided = rows.filter((row) => DECISIONS.includes(row.decision));
    decisions = new Map(decided.map((row) => [getChangeKey(row), row.decision]));
  } catch {
    getElement("status").textContent = `${file.name} is not a decisions file.`;
    return;
  }
  for (const suggestion of suggestions) {
    const key = getChangeKey(suggestion.change);
    suggestion.decision = decisions.get(key) ?? suggestion.decision;
    decisions.delete(key);
  }
  showDecisions();
  if (decisions.size) getElement("status").append(`; ${decisions.size} not on this page`);
}

// The list of suggestions

function createConceptLink(id) {
  const concept = concepts.get(id);
  const link = createButton("link", concept.label, () => revealConcept(concept));
  link.title = getPath(concept).map((node) => node.label).join(" > ");
  return link;
}

function describeSuggestion({ change, decision }) {
  const { action, parent_id: parentId, new_parent_id: newParentId } = change;
  const parent = createConceptLink(parentId);
  const grandparent = concepts.get(parentId).treeParent;
  const context = grandparent ? createElement("span", "muted", ` in ${grandparent.label}`) : "";
  if (decision === EXISTING_LINK) return ["Is already under ", parent, context];
  switch (action) {
    case "add": return ["Add under ", parent, context];
    case "add_label": return ["Add as an alternative label of ", parent];
    case "move": return ["Move from ", parent, " to ", createConceptLink(newParentId)];
    case "remove": return ["Remove from ", parent];
    case "reverse": return ["Reverse the link: make it the parent of ", parent];
    default: return ["Keep under ", parent];
  }
}

function createCard(group) {
  const { change, note } = group[0];
  const heading = createElement("h3", "", change.child);
  if (note) heading.append(createElement("span", "note", note));
  const card = createElement("article", "", heading);
  const { definition } = group.at(-1).change;
  if (definition) card.append(createElement("p", "muted", definition));
  for (const suggestion of group) {
    const text = createElement("span", "text", ...describeSuggestion(suggestion));
    card.append(createElement("div", "row", text, ...createControls(suggestion)));
  }
  return card;
}

/** Appends `PAGE_SIZE` elements, and a button for the next ones. */
function appendPaged(container, items, createItem, pageSize = PAGE_SIZE) {
  container.append(...items.slice(0, pageSize).map(createItem));
  const remaining = items.slice(pageSize);
  if (!remaining.length) return;
  const button = createButton("more", `Show more (${formatCount(remaining.length)} left)`, () => {
    button.remove();
    appendPaged(container, remaining, createItem);
  });
  container.append(button);
}

function showSuggestions(query) {
  const getGroupKey = ({ change, note }) =>
    JSON.stringify([change.child, change.child_id, note]);
  const groups = [...Map.groupBy(suggestions, getGroupKey).values()].filter((group) =>
    group.some(({ searchText, change }) =>
      searchText.includes(query) || concepts.get(change.parent_id).searchText.includes(query)));
  getElement("suggestions-title").textContent = `${data.title}: ${formatCount(groups.length)}`;
  const container = getElement("suggestions");
  container.replaceChildren();
  if (!groups.length) container.append(createElement("p", "muted", "No suggestions."));
  appendPaged(container, groups, createCard);
}

// The tree. Children are rendered when their parent is expanded.

function createAdditionItem(suggestion) {
  const { action, child } = suggestion.change;
  const text = createElement("span", "text", action === "add" ? `+ ${child}` : `= ${child}`);
  const indent = createElement("span", "toggle");
  const row = createElement("div", "row proposed", indent, text, ...createControls(suggestion));
  return createElement("li", "", row);
}

/** `view` holds the concepts to expand and, during a search, the only ones to show. */
function createTreeItem(concept, parent, view) {
  const isOnPath = concept.treeParent === parent;
  const text = createElement("span", "text", concept.label);
  text.title = concept.tooltip;
  const row = createElement("div", "row", text);
  const item = createElement("li", "", row);
  row.classList.toggle("match", view.matches?.has(concept) ?? false);
  row.classList.toggle("selected", view.selected === concept && isOnPath);
  if (concept.children.length) {
    text.append(createElement("span", "muted", ` (${formatCount(concept.children.length)})`));
  }
  const suggestion = parent?.linkSuggestions.get(concept.id);
  if (suggestion) {
    const { action, new_parent: newParent } = suggestion.change;
    const repair = newParent ? `move to ${newParent}` : action;
    if (suggestion.note) text.append(createElement("span", "note", `${suggestion.note}: ${repair}`));
    row.append(...createControls(suggestion));
  }
  if (!concept.children.length && !concept.additions.length) {
    row.prepend(createElement("span", "toggle"));
    return item;
  }

  const toggle = createButton("toggle", "", () => setExpanded(toggle.ariaExpanded !== "true", {}));
  toggle.ariaLabel = `Children of ${concept.label}`;
  row.prepend(toggle);
  function setExpanded(isExpanded, childView) {
    toggle.ariaExpanded = isExpanded;
    item.querySelector("ul")?.remove();
    if (isExpanded) item.append(fillTreeList(createElement("ul", ""), concept, childView));
  }
  setExpanded(Boolean(isOnPath && view.expanded?.has(concept)), view);
  return item;
}

function fillTreeList(list, parent, view) {
  const isVisible = (item) => view.visible?.has(item) ?? true;
  const children = (parent?.children ?? roots).filter(isVisible);
  list.replaceChildren(...(parent?.additions ?? []).filter(isVisible).map(createAdditionItem));
  const lastRequired = children.findLastIndex((child) => view.expanded?.has(child));
  const pageSize = Math.max(PAGE_SIZE, lastRequired + 1);
  appendPaged(list, children, (child) => createTreeItem(child, parent, view), pageSize);
  return list;
}

function showTree(view, summary = `${formatCount(concepts.size)} concepts`) {
  getElement("tree-title").textContent = `Taxonomy: ${summary}`;
  fillTreeList(getElement("tree"), null, view);
}

function revealConcept(concept) {
  showTree({ selected: concept, expanded: new Set(getPath(concept)) });
  getElement("tree").querySelector(".selected").scrollIntoView({ block: "center" });
}

function searchTree(query) {
  const matches = [...concepts.values()].filter(({ searchText }) => searchText.includes(query));
  const shownMatches = matches.slice(0, MAX_MATCH_COUNT);
  const additions = [...concepts.values()]
    .flatMap((concept) => concept.additions)
    .filter(({ searchText }) => searchText.includes(query))
    .slice(0, MAX_MATCH_COUNT);
  const expanded = new Set([
    ...shownMatches.flatMap((concept) => getPath(concept).slice(0, -1)),
    ...additions.flatMap(({ change }) => getPath(concepts.get(change.parent_id))),
  ]);
  const visible = new Set([...expanded, ...shownMatches, ...additions]);
  let summary = `${formatCount(matches.length)} matching concepts`;
  if (matches.length > shownMatches.length) summary += `, of which ${MAX_MATCH_COUNT} are shown`;
  showTree({ matches: new Set(shownMatches), expanded, visible }, summary);
}

function showSearchResults() {
  const query = foldText(getElement("search").value.trim());
  showSuggestions(query);
  if (query) searchTree(query);
  else showTree({ expanded: new Set(roots.length <= 10 ? roots : []) });
}

let searchTimer;
getElement("search").addEventListener("input", () => {
  clearTimeout(searchTimer);
  searchTimer = setTimeout(showSearchResults, SEARCH_DELAY_MS);
});
getElement("collapse").addEventListener("click", () => showTree({}));
getElement("save").addEventListener("click", saveDecisions);
getElement("load").addEventListener("click", () => getElement("load-file").click());
getElement("load-file").addEventListener("change", async ({ target }) => {
  if (target.files.length) await loadDecisions(target.files[0]);
  target.value = "";
});
window.addEventListener("beforeunload", (event) => {
  if (hasUnsavedDecisions) event.preventDefault();
});
showSearchResults();
showDecisions();
