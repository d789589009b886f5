import { Board } from "./board.js";
import { address, ask, byId, counted, element, mayEdit } from "./page.js";

const camera = byId("choices").elements.camera.value;
const PREVIEW_AFTER_MS = 250;
const FIRST_POINTS = { line: [[0.2, 0.6], [0.8, 0.6]], other: [[0.3, 0.4], [0.7, 0.4], [0.7, 0.8], [0.3, 0.8]] };
const HINTS = {
  idle: "Pink lines are where people recently walked. Zones and lines go by the feet, so draw them on the floor. Drag a shape or its corners; arrow keys move it too.",
  line: "Click or tap the line's two ends. Finish places one that you can move.",
  other: "Click or tap each corner, and then the first again. Finish places one that you can move.",
};

let state; // From the server, with `entries` as they are being edited.
let saved;
let here; // The entries that apply to this camera.
let previews = { period: "", rules: {} };
let previewTimer;
let latestPreview;

const board = new Board(byId("board"), { choose, change, place, remove: ({ kind, entry }) => remove(kind, entry) }, mayEdit);
const own = (kind) => state.entries[kind].filter((entry) => here.has(entry));
const isChanged = () => JSON.stringify(state.entries) !== saved;
const list = (value) => [value ?? []].flat();

function take(fresh) {
  state = fresh;
  saved = JSON.stringify(state.entries);
  here = new Set(Object.entries(state.entries).flatMap(([kind, entries]) => entries.filter((_, place) => state.here[kind][place])));
  Object.assign(board, { paths: state.paths, ignored: state.ignored.filter((thing) => thing.camera === camera).map((thing) => thing.box) });
  showAll();
}

function showAll() {
  const chosen = board.chosen?.entry;
  board.shapes = ["mask", "zone", "line"].flatMap((kind) => own(kind).map((entry) => ({ kind, entry })));
  const none = (text) => [element("p", { className: "note" }, text)];
  byId("shapes").replaceChildren(...(board.shapes.length ? board.shapes.map(shapeForm) : none("None yet. A zone counts who is in it, a line who crosses it, and a mask is never searched.")));
  showRules();
  byId("ignored").replaceChildren(...(state.ignored.length ? state.ignored.map(ignoredItem) : none('Nothing is ignored. To ignore a thing, play its event in History and choose "Not a person".')));
  choose(board.shapes.find((shape) => shape.entry === chosen) ?? null);
  change();
}

function showRules() {
  const rules = own("rule").filter((rule) => ["zone", "line"].every((kind) => !rule[kind] || !state.entries[kind].some((each) => each.name === rule[kind] && !here.has(each))));
  byId("rules").replaceChildren(...(rules.length ? rules.map(ruleForm) : [element("p", { className: "note" }, "None yet. A rule says what is worth an alert, such as someone in a zone after closing.")]));
  showPreviews();
}

function choose(shape) {
  board.chosen = shape;
  board.shapes.forEach((each, place) => byId("shapes").children[place].classList.toggle("chosen", each === shape));
  board.draw();
}

function change() {
  byId("saving").hidden = !isChanged();
  byId("saved").textContent = "These changes are not saved yet.";
  byId("paste").hidden = true;
  byId("save").hidden = byId("discard").hidden = false;
  byId("hint").textContent = HINTS[board.draft ? (board.draft.kind === "line" ? "line" : "other") : "idle"];
  byId("finish").hidden = !board.draft;
  for (const button of document.querySelectorAll("[data-kind]")) button.ariaPressed = button.dataset.kind === board.draft?.kind;
  board.draw();
  clearTimeout(previewTimer);
  previewTimer = setTimeout(preview, PREVIEW_AFTER_MS);
}

async function preview() {
  const asked = (latestPreview = ask(address("preview", { camera }), { entries: state.entries }));
  for (const note of document.querySelectorAll(".preview")) note.textContent = "Working out what it would have sent…";
  const answer = await asked.catch((error) => ({ problem: error.message, rules: {} }));
  if (asked !== latestPreview) return;
  previews = answer;
  if (answer.problem && isChanged()) byId("saved").textContent = answer.problem;
  showPreviews();
}

function showPreviews() {
  for (const note of document.querySelectorAll(".preview")) {
    const sent = previews.rules[note.rule.name];
    if (!sent) {
      note.textContent = previews.problem ?? "This camera has no results to try it on yet.";
      continue;
    }
    const links = sent.last.flatMap(({ at, run, when }) => [" ", element("a", { href: address("history", { camera, run, at, day: run && "undated" }), target: "_blank" }, when)]);
    note.replaceChildren(element("b", {}, `It would have sent ${counted(sent.count, "alert")} ${previews.period}.`), sent.count > sent.last.length ? " The last:" : "", ...links);
  }
}

function add(kind, keys) {
  const names = new Set(state.entries[kind].map((entry) => entry.name));
  let number = 1;
  while (names.has(`${kind} ${number}`)) number += 1;
  const entry = { name: `${kind} ${number}`, ...keys, sources: [state.pattern] };
  state.entries[kind].push(entry);
  here.add(entry);
  return entry;
}

const hasDuplicateName = (kind, entry) => state.entries[kind].some((other) => other !== entry && other.name === entry.name);

// Rules refer only to zones and lines, which always have a name. A mask's may be undefined, as `rule.mask` is.
const findRulesUsing = (kind, entry) => (["zone", "line"].includes(kind) ? state.entries.rule.filter((rule) => rule[kind] === entry.name) : []);

function remove(kind, entry) {
  const users = hasDuplicateName(kind, entry) ? [] : findRulesUsing(kind, entry);
  if (users.length && !confirm(`The rules on it go too: ${users.map((rule) => rule.name).join(", ")}.`)) return;
  state.entries.rule = state.entries.rule.filter((rule) => !users.includes(rule));
  state.entries[kind] = state.entries[kind].filter((each) => each !== entry);
  showAll();
}

function place(isDone) {
  const { kind, entry } = board.draft;
  const least = kind === "line" ? 2 : 3;
  if (!isDone && !(kind === "line" && entry.points.length === 2)) return change();
  board.draft = null;
  board.chosen = { entry: add(kind, { points: entry.points.length >= least ? entry.points : structuredClone(FIRST_POINTS[kind] ?? FIRST_POINTS.other) }) };
  showAll();
}

// `set` takes the control's value. An empty one removes its key, so that the default applies.
function field(label, control, set, className = "") {
  control.addEventListener("input", () => (set(control.value), change()));
  return element("label", { className }, label, control);
}
const input = (value, properties = {}) => element("input", { value: value ?? "", ...properties });
const select = (options, chosen) => element("select", {}, ...options.map(([value, text]) => element("option", { value, selected: value === chosen }, text)));
const put = (entry, key, value) => (value === "" || value === undefined ? delete entry[key] : (entry[key] = value));
const numeric = (text) => (text === "" ? "" : Number(text));
const deleter = (kind, entry) => element("button", { onclick: () => remove(kind, entry), ariaLabel: `Delete ${entry.name ?? kind}` }, "Delete");

function scope(entry) {
  const now = list(entry.sources);
  const options = [["", "every camera"], [JSON.stringify([state.pattern]), "this camera"]];
  if (now.length && !options.some(([value]) => value === JSON.stringify(now))) options.push([JSON.stringify(now), now.join(", ")]);
  return field("For", select(options, now.length ? JSON.stringify(now) : ""), (value) => put(entry, "sources", value && JSON.parse(value)));
}

function shapeForm(shape) {
  const { kind, entry } = shape;
  // Its rules, as they were before the typing began: half a name may be another shape's.
  let users = [];
  const rename = (name) => {
    for (const [rule] of users) rule[kind] = name;
    entry.name = name;
    showRules();
  };
  const direction = (way) => (text) => {
    const names = entry.directions ?? ["in", "out"];
    for (const [rule, own] of users) if (own === way) rule.direction = text;
    entry.directions = names.with(way, text);
    showRules();
  };
  const ways = kind !== "line" ? [] : [0, 1].map((way) => field(way ? "The other way" : "One way", input((entry.directions ?? ["in", "out"])[way]), direction(way)));
  const swap = kind !== "line" ? [] : [element("button", { onclick: () => (entry.points.reverse(), change()) }, "Swap sides")];
  const fields = element("div", { className: "fields" }, field(`Name of the ${kind}`, input(entry.name ?? kind), rename), scope(entry), ...ways, ...swap, deleter(kind, entry));
  const form = element("div", { className: "entry" }, fields);
  form.addEventListener("focusin", () => {
    if (!hasDuplicateName(kind, entry)) users = findRulesUsing(kind, entry).map((rule) => [rule, (entry.directions ?? ["in", "out"]).indexOf(rule.direction)]);
    if (board.chosen !== shape) choose(shape);
  });
  return form;
}

function ruleForm(rule) {
  const where = [
    ["{}", "the whole view"],
    ...own("zone").map(({ name }) => [JSON.stringify({ zone: name }), `in ${name}`]),
    ...own("line").flatMap(({ name, directions }) =>
      [undefined, ...(directions ?? ["in", "out"])].map((direction) => [JSON.stringify({ line: name, direction }), `crossing ${name}, ${direction ?? "either way"}`]),
    ),
  ];
  const count = input(rule.at_most ?? rule.at_least ?? 1, { type: "number", min: 0 });
  const bound = select([["at_least", "at least"], ["at_most", "at most"]], rule.at_most === undefined ? "at_least" : "at_most");
  const setCount = () => (delete rule.at_least, delete rule.at_most, put(rule, bound.value, numeric(count.value)));
  const stay = input(rule.for_s, { type: "number", min: 0, placeholder: 0 });
  const counts = [field("When there are", bound, setCount), field("People", count, setCount), field("For seconds", stay, (text) => put(rule, "for_s", numeric(text)))];
  const showCounts = () => counts.forEach((each) => (each.hidden = Boolean(rule.line)));
  const setPlace = (value) => {
    const chosen = JSON.parse(value);
    for (const key of ["zone", "line", "direction", ...(chosen.line ? ["at_least", "at_most", "for_s"] : [])]) put(rule, key, chosen[key]);
    if (!chosen.line) setCount(), put(rule, "for_s", numeric(stay.value));
    showCounts();
  };
  const setHours = (text) => put(rule, "hours", text.trim() && text.split(";").map((part) => part.trim()).filter(Boolean));
  const told = rule.notify === undefined ? "" : JSON.stringify(list(rule.notify));
  const receivers = new Map([["", "every receiver"], ...state.receivers.map((name) => [JSON.stringify([name]), name]), ["[]", "none"]]);
  if (!receivers.has(told)) receivers.set(told, list(rule.notify).join(", "));
  showCounts();
  const fields = [
    field("Name of the rule", input(rule.name), (name) => (rule.name = name), "wide"),
    field("Where", select(where, JSON.stringify({ zone: rule.zone, line: rule.line, direction: rule.direction })), setPlace, "wide"),
    ...counts,
    field("Hours, with ; between", input(list(rule.hours).join("; "), { placeholder: "always, or mon-fri 18:00-08:00" }), setHours, "wide"),
    field("Seconds between alerts", input(rule.cooldown_s, { type: "number", min: 0, placeholder: 60 }), (text) => put(rule, "cooldown_s", numeric(text))),
    ...(state.receivers.length ? [field("Tell", select([...receivers], told), (value) => put(rule, "notify", value && JSON.parse(value)))] : []),
    scope(rule),
    deleter("rule", rule),
  ];
  return element("div", { className: "entry" }, element("div", { className: "fields" }, ...fields), element("p", { className: "note preview", rule, role: "status" }));
}

function ignoredItem(thing) {
  const undo = async () => {
    await ask("ignore", { run: thing.run, track: thing.track, undo: true }).catch((error) => (byId("problem").textContent = error.message));
    // One undo can remove several automatic entries.
    state.ignored = (await ask(address("setup.json", { camera }))).ignored;
    board.ignored = state.ignored.filter((entry) => entry.camera === camera).map((entry) => entry.box);
    showAll();
  };
  const picture = thing.picture ? [element("img", { src: thing.picture, alt: "" })] : [];
  const label = `${thing.camera}, ${thing.run}:${thing.track}${thing.automatic ? ", learnt automatically" : ""}`;
  return element("li", {}, ...picture, label, element("button", { onclick: undo }, "Count it again"));
}

async function save() {
  try {
    take(await ask(address("save", { camera }), { stamp: state.stamp, entries: state.entries }));
    byId("saving").hidden = false;
    byId("save").hidden = byId("discard").hidden = true;
    byId("saved").textContent = "Saved. A running watch takes it up within seconds.";
  } catch (error) {
    clearTimeout(previewTimer);
    byId("saved").textContent = error.message;
    Object.assign(byId("paste"), { hidden: !error.paste, textContent: error.paste ?? "" });
  }
}

function refuse(error) {
  byId("problem").textContent = error.message;
  for (const button of document.querySelectorAll("[data-kind], #add-rule")) button.disabled = true;
}

const load = () => ask(address("setup.json", { camera })).then(take, refuse);

for (const button of document.querySelectorAll("[data-kind]")) {
  button.onclick = () => {
    const { kind } = button.dataset;
    board.draft = board.draft?.kind === kind ? null : { kind, entry: { points: [] } };
    change();
  };
}
byId("finish").onclick = () => (place(true), document.querySelector(".chosen .outline").focus());
byId("add-rule").onclick = () => (add("rule", {}), showAll(), byId("rules").lastChild.querySelector("input").select());
byId("save").onclick = save;
byId("discard").onclick = load;
addEventListener("keydown", (key) => key.key === "Escape" && board.draft && ((board.draft = null), change()));
addEventListener("beforeunload", (leaving) => state && isChanged() && leaving.preventDefault());
load();
