"use strict";
// The vocabulary, and a box to search it. All that comes from the data goes into the page as text, never as markup.
const byId = (id) => document.getElementById(id);
const { name, key, nested, classes, rows, items } = JSON.parse(byId("data").textContent);
const MOST_FOUND = 30;

function make(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// A class and all above it.
const lineage = (c) => (classes[c].lineage ??= new Set([c, ...classes[c].parents.flatMap((parent) => [...lineage(parent)])]));
const isUnder = (c, other) => lineage(c).has(other);
const isBelow = (c, other) => c !== other && isUnder(c, other);
const path = (c) => classes[c].parents.slice(0, 1).flatMap((parent) => [...path(parent), classes[parent].name]);
const whereabouts = (c) => [path(c).join(" › "), classes[c].code].filter(Boolean).join(" · ");

const uses = new Map();
for (const about of classes) uses.set(about.name, (uses.get(about.name) ?? 0) + 1);
const called = (c) => (uses.get(classes[c].name) > 1 && classes[c].code ? `${classes[c].name} (${classes[c].code})` : classes[c].name);
const described = (c) => make("span", { className: "two-lines" }, make("bdi", {}, classes[c].name), make("small", {}, whereabouts(c)));

const folded = (text) => text.normalize("NFKD").toLowerCase().replace(/\p{M}/gu, "").replace(/[\s_-]+/g, " ").trim();

// Whole names come first, then beginnings, then words anywhere. Words of the path tell namesakes apart.
function search(text, among) {
  const wanted = folded(text);
  const words = wanted.split(" ");
  const ranks = [[], [], [], []];
  for (const c of among) {
    const about = classes[c];
    const spellings = (about.spellings ??= [about.name, about.code ?? "", ...(about.aliases ?? [])].map(folded));
    const lacking = words.filter((word) => !spellings.some((spelling) => spelling.includes(word)));
    if (spellings.includes(wanted)) ranks[0].push(c);
    else if (spellings.some((spelling) => spelling.startsWith(wanted))) ranks[1].push(c);
    else if (!lacking.length) ranks[2].push(c);
    else if (lacking.length < words.length && lacking.every((word) => folded(path(c).join(" ")).includes(word))) ranks[3].push(c);
  }
  return ranks.flat();
}

// Makes an input list the classes that `find` gives for its text, and hand the one that is picked to `choose`.
function finder(input, find, choose) {
  const list = make("div", { id: `${input.id}-found`, role: "listbox", ariaLabel: "Classes found", hidden: true });
  let [found, active] = [[], 0];
  Object.assign(input, { role: "combobox", ariaExpanded: false, autocomplete: "off", spellcheck: false, dir: "auto" });
  input.setAttribute("aria-controls", list.id);
  input.after(list);

  function draw() {
    const options = found.map((c, at) =>
      make("div", { id: `${list.id}-${at}`, role: "option", ariaSelected: at === active, onclick: () => pick(c) }, described(c)),
    );
    const none = make("div", { id: `${list.id}-0`, role: "option", ariaDisabled: true }, "No class fits");
    list.replaceChildren(...(found.length ? options : [none]));
    input.ariaExpanded = !(list.hidden = !found.length && !input.value);
    input.setAttribute("aria-activedescendant", `${list.id}-${active}`);
    list.scrollIntoView({ block: "nearest" });
    options[active]?.scrollIntoView({ block: "nearest" });
  }

  function pick(c) {
    input.blur();
    choose(c);
  }

  input.onfocus = input.oninput = () => {
    [found, active] = [find(input.value.trim()).slice(0, MOST_FOUND), 0];
    draw();
  };
  input.onblur = () => {
    if (document.activeElement === input) return; // only the window lost the focus
    Object.assign(input, { value: "", ariaExpanded: false }).removeAttribute("aria-activedescendant");
    list.hidden = true;
  };
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.isComposing) return;
    if (event.key === "Escape") input.blur();
    else if (event.key === "Enter" && found.length) pick(found[active]);
    else if (step && found.length) {
      event.preventDefault();
      active = (active + step + found.length) % found.length;
      draw();
    }
  };
  list.onmousedown = (event) => event.preventDefault(); // or the list would close before the click
}
