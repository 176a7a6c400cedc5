// The reviewer's way through the items: steps, filters, the list, and keys.
const STORE = `hmlc-review-${key}`;
const LINE_HEIGHT = 52;
const END = -1; // the place after the last item, where no key answers anything
const MARKS = { yes: "✓", no: "✕", skipped: "–", open: "" };

// The first `done` steps count, and the others can be redone. `places` has the current item of each filter.
let state = { steps: [], done: 0, current: 0, filter: { status: "", kind: "", class: null }, places: {}, unsaved: false };
let answers;
let listed; // the items that passed the filter when it was set, so that none vanishes as it is answered
let drawn;
let canStore = true;

const isOpen = (at) => answers.status(at) === "open";
const progressOf = (at) => ({ open: "open", skipped: "skipped" })[answers.status(at)] ?? "answered";
const replay = () => (answers = new Answers(state.steps.slice(0, state.done)));

function load() {
  try {
    state = { ...state, ...JSON.parse(localStorage.getItem(STORE)) };
  } catch {
    canStore = false;
  }
  replay();
  list();
  if (!listed.includes(state.current)) state.current = nextOpen();
  draw();
}

function go(at, notice = "") {
  state.current = at;
  try {
    localStorage.setItem(STORE, JSON.stringify(state));
  } catch {
    canStore = false;
  }
  draw(notice);
}

function list() {
  const { status, kind, class: c } = state.filter;
  const passes = (at) =>
    (!status || progressOf(at) === status) && (!kind || items[at].kind === kind) && (c === null || isUnder(items[at].class, c));
  listed = [...items.keys()].filter(passes);
}

function setFilter(change) {
  state.places[JSON.stringify(state.filter)] = state.current;
  Object.assign(state.filter, change);
  list();
  const places = [state.places[JSON.stringify(state.filter)], state.current, nextOpen(), listed[0]];
  go(places.find((at) => listed.includes(at)) ?? END);
}

function nextOpen() {
  const open = listed.filter(isOpen);
  return open.find((at) => at > state.current) ?? open[0] ?? END;
}

function following() {
  const wantsOpen = ["", "open"].includes(state.filter.status);
  return wantsOpen ? nextOpen() : (listed.find((at) => at > state.current) ?? END);
}

function move(step) {
  const place = state.current === END ? listed.length : listed.indexOf(state.current);
  go(listed[Math.max(place + step, 0)] ?? END);
}

function act(verb, c) {
  const at = state.current;
  if (at === END || (c === undefined && verb === "instead")) return;
  const { row, kind } = items[at];
  const before = answers.shownLabels(row);
  if (verb === "skip" ? !isOpen(at) : verb === answers.status(at)) return go(following());
  state.steps.splice(state.done++, Infinity, [at, verb, c]);
  state.unsaved ||= verb !== "skip";
  replay();
  const after = answers.shownLabels(row);
  const [lost, gained] = [before.filter((c) => !after.includes(c)), after.filter((c) => !before.includes(c))];
  const changes = [...lost.map((c) => `removed ${called(c)}`), ...gained.map((c) => `added ${called(c)}`)];
  const isLast = kind !== "predicted" || !listed.some((other) => items[other].row === row && isOpen(other));
  if (verb === "no" && (gained.length || (!after.length && isLast))) {
    const left = after.length ? `still has ${gained.map(called).join(", ")}` : "has no label now";
    go(at, `The row ${left}. Choose the right class, or press Skip to go on.`);
    return byId("instead").scrollIntoView({ block: "nearest" });
  }
  const staying = verb === "add" || verb === "remove";
  go(staying ? at : following(), `${rows[row].id}: ${verb === "skip" ? "skipped" : changes.join(", ") || "no change"}`);
}

// Undoes or redoes one step, and shows its item.
function retrace(by) {
  const step = state.steps[by < 0 ? state.done - 1 : state.done];
  if (!step) return;
  state.done += by;
  state.unsaved = true;
  replay();
  if (!listed.includes(step[0])) setFilter({ status: "", kind: "", class: null });
  go(step[0], by < 0 ? "Undone" : "Redone");
}

function save() {
  const href = URL.createObjectURL(new Blob([answers.table()], { type: "text/tab-separated-values" }));
  make("a", { href, download: "answers.tsv" }).click();
  state.unsaved = false;
  go(state.current, "Saved. Give the file to hmlc amend --answers.");
}

function draw(notice = "") {
  const tally = { open: 0, skipped: 0, answered: 0 };
  for (const at of items.keys()) tally[progressOf(at)]++;
  Object.assign(byId("progress"), { max: items.length || 1, value: tally.answered });
  const extras = [tally.skipped && `${count(tally.skipped)} skipped`, state.unsaved && "not saved"];
  show("tally", [`${count(tally.answered)} of ${count(items.length)} answered`, ...extras].filter(Boolean).join(", "));
  byId("notice").textContent = notice || (canStore ? "" : "This browser keeps nothing for the page, so save before you leave it.");

  for (const id of ["status", "kind"]) for (const button of byId(id).children) button.ariaPressed = button.value === state.filter[id];
  show("unfilter", state.filter.class === null ? "" : `× ${called(state.filter.class)}`);

  const ended = state.current === END;
  byId("end").hidden = !ended;
  for (const id of ["question", "item"]) byId(id).hidden = ended;
  for (const id of ["yes", "no", "skip", "next"]) byId(id).disabled = ended;
  for (const id of ["yes", "no"]) byId(id).ariaPressed = !ended && answers.status(state.current) === id;
  byId("previous").disabled = !listed.length || state.current === listed[0];
  byId("undo").disabled = !state.done;
  byId("redo").disabled = state.done === state.steps.length;
  if (ended) {
    show("end-title", listed.length ? "That was the last of this list" : "Nothing to review here");
    const left = `In the whole review, ${count(tally.open)} open and ${count(tally.skipped)} skipped.`;
    show("end-words", `${left} Save the answers, and give the file to hmlc amend --answers.`);
  } else drawItem(state.current, answers, act);

  byId("lines").style.height = `${listed.length * LINE_HEIGHT}px`;
  if (drawn !== state.current) for (const id of ["scroll", "body", "question"]) byId(id).scrollTop = 0;
  drawn = state.current;
  const [pane, top] = [byId("list"), listed.indexOf(state.current) * LINE_HEIGHT];
  if (!ended) pane.scrollTop = Math.min(Math.max(pane.scrollTop, top + 2 * LINE_HEIGHT - pane.clientHeight), top);
  drawList();
}

// Only the lines in view exist, so a long list costs no more than a short one.
function drawList() {
  const first = Math.floor(byId("list").scrollTop / LINE_HEIGHT);
  const lines = listed.slice(first, first + Math.ceil(innerHeight / LINE_HEIGHT) + 1).map((at, offset) => {
    const [item, status] = [items[at], answers.status(at)];
    const line = make(
      "div",
      { className: "line", ariaCurrent: at === state.current, onclick: () => openList(false, at) },
      make("span", { className: `mark ${status}`, role: "img", ariaLabel: status }, MARKS[status]),
      make("span", { className: "two-lines" }, make("bdi", {}, called(item.class)), make("small", {}, rows[item.row].id)),
      make("span", { className: `two-lines figure ${item.kind}` }, percent(item.probability), make("small", {}, item.kind)),
    );
    line.style.top = `${(first + offset) * LINE_HEIGHT}px`;
    return line;
  });
  byId("lines").replaceChildren(...lines);
}

// On a narrow screen the list takes the place of the item.
function openList(open, at = state.current) {
  Object.assign(byId("menu"), { ariaExpanded: open, textContent: open ? "Back" : "List" });
  go(at);
}

const ACTIONS = {
  yes: () => act("yes"),
  no: () => act("no"),
  skip: () => act("skip"),
  undo: () => retrace(-1),
  redo: () => retrace(1),
  previous: () => move(-1),
  next: () => move(1),
  save,
  menu: () => openList(byId("menu").ariaExpanded !== "true"),
  unfilter: () => setFilter({ class: null }),
};
const KEYS = { y: ACTIONS.yes, n: ACTIONS.no, s: ACTIONS.skip, u: ACTIONS.undo, r: ACTIONS.redo, d: save };
for (const [letter, id] of [["f", "instead"], ["a", "add"]]) KEYS[letter] = () => byId(id).focus();
for (let place = 0; place < 9; place++) KEYS[place + 1] = () => act("instead", items[state.current]?.offers[place]);
const MOVES = { arrowdown: 1, arrowright: 1, j: 1, arrowup: -1, arrowleft: -1, k: -1 };

function onKey(event) {
  // In another alphabet, and for digits that need Shift, a key counts by its place on the keyboard.
  const byPlace = /^[a-z0-9]$|^\w{2,}$/i.test(event.key) ? undefined : /^(?:Key|Digit)(.)$/.exec(event.code)?.[1];
  const pressed = (byPlace ?? event.key ?? "").toLowerCase();
  if (event.target.tagName === "INPUT" || event.altKey) return;
  const controls = { z: event.shiftKey ? ACTIONS.redo : ACTIONS.undo, y: ACTIONS.redo, s: save };
  const action = event.ctrlKey || event.metaKey ? controls[pressed] : pressed in MOVES ? () => move(MOVES[pressed]) : KEYS[pressed];
  // A held key must not answer, or undo, what nobody has seen. Nor may it press a button again and again.
  if (action || (event.repeat && pressed === "enter")) event.preventDefault();
  if (byId("item").checkVisibility() || byId("end").checkVisibility()) {
    if (!event.repeat || pressed in MOVES) action?.();
  }
}

function start() {
  document.title = `Label review: ${name}`;
  show("name", name);
  byId("kind").hidden = new Set(items.map((item) => item.kind)).size < 2;
  for (const id in ACTIONS) byId(id).onclick = ACTIONS[id];
  for (const id of ["status", "kind"]) for (const button of byId(id).children) button.onclick = () => setFilter({ [id]: button.value });
  const doubted = [...new Set(items.flatMap((item) => [...lineage(item.class)]))].sort((a, b) => called(a).localeCompare(called(b)));
  finder(byId("class"), (text) => (text ? search(text, doubted) : doubted), (c) => setFilter({ class: c }));
  finder(byId("instead"), (text) => (text ? search(text, classes.keys()) : []), (c) => act("instead", c));
  finder(byId("add"), (text) => (text ? search(text, classes.keys()) : items[state.current].offers), (c) => act("add", c));
  addEventListener("keydown", onKey);
  // The second click of a double click would fall on the next item.
  addEventListener("click", (event) => event.detail > 1 && !event.target.closest(".repeatable") && event.stopPropagation(), true);
  addEventListener("storage", (event) => event.key === STORE && load()); // the page is open in another tab too
  addEventListener("beforeunload", (event) => state.unsaved && !canStore && event.preventDefault());
  byId("list").onscroll = window.onresize = drawList;
  load();
  go(state.current);
}

start();
