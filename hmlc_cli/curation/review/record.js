// Drawing one item: its row, the question, the other classes on offer and the evidence.
const KINDS = {
  wrong: { badge: "Wrong label?", chance: "likely to be wrong", yes: "Yes, keep it", no: "No, remove it" },
  missing: { badge: "Missing label?", chance: "likely to be missing", yes: "Yes, add it", no: "No, leave out" },
  predicted: { badge: "Prediction", chance: "likely to be wrong", yes: "Yes, add it", no: "No, leave out" },
};
const LONGEST_TITLE = 300;

const count = (number) => number.toLocaleString("en");
const show = (id, text) => (byId(id).hidden = !(byId(id).textContent = text));

function percent(share) {
  if (share > 0.995 && share < 1) return ">99%";
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

// `act` takes a step on this item.
function drawItem(at, answers, act) {
  const item = items[at];
  const [row, words, status] = [rows[item.row], KINDS[item.kind], answers.status(at)];
  show("doubted", classes[item.class].name);
  show("path", whereabouts(item.class));
  Object.assign(byId("badge"), { className: item.kind, textContent: words.badge });
  show("chance", `${percent(item.probability)} ${words.chance}`);
  show("verdict", { yes: "Answered: yes", no: "Answered: no", skipped: "Skipped", open: "" }[status]);
  show("yes-words", words.yes);
  show("no-words", words.no);

  const [first, ...rest] = (row.text ?? "").split("\n");
  const hasTitle = first.length <= LONGEST_TITLE;
  show("title", hasTitle ? first : "");
  show("body", hasTitle ? rest.join("\n").trim() : row.text);
  show("id", row.id);
  byId("image").hidden = !row.image;
  byId("no-image").hidden = row.image !== null;
  if (row.image) byId("image").src = row.image;

  const labels = answers.shownLabels(item.row).map((c) => {
    const remove = make("button", { ariaLabel: `Remove ${called(c)}`, onclick: () => act("remove", c) }, "×");
    const tone = !row.labels.includes(c) ? "yes" : c === item.class ? "wrong" : "";
    return make("span", { className: `label ${tone}`, title: whereabouts(c) }, make("bdi", {}, called(c)), remove);
  });
  byId("labels").replaceChildren(...(labels.length ? labels : [make("span", { className: "soft" }, "None")]));
  const offers = item.offers.map((c, place) =>
    make("button", { ariaPressed: answers.chosen.get(at) === c, onclick: () => act("instead", c) }, make("kbd", {}, place + 1), described(c)),
  );
  byId("offers").replaceChildren(...offers);
  drawEvidence(item);
  drawNeighbors(item);
}

function drawEvidence({ score, similar, company = [], usual }) {
  const fraction = (words, [part, whole]) => [words, part / whole, `${count(part)} of ${count(whole)}`];
  const facts = [
    score !== undefined && ["The model's score", score, percent(score)],
    similar?.[1] && fraction("Similar rows that have it", similar),
    ...company.map(([c, ...counts]) => fraction(`Rows with “${called(c)}” that have it`, counts)),
    usual?.[1] && fraction("All rows that have it", usual),
  ];
  const cells = facts.filter(Boolean).flatMap(([words, share, figure]) => [
    make("span", {}, words),
    make("progress", { value: share, ariaHidden: true }),
    make("span", { className: "figure" }, figure),
  ]);
  byId("evidence").replaceChildren(...cells);
  byId("reasons").hidden = !cells.length;
}

function drawNeighbors(item) {
  const others = rows[item.row].near.map((row) => rows[row]);
  byId("similar").hidden = !others.length;
  byId("neighbors").className = others.some((other) => "image" in other) ? "pictures" : "";
  const cards = others.map((other) => {
    const picture = other.image ? make("img", { src: other.image, alt: other.id }) : make("p", { className: "blank" }, "No picture");
    const caption = make("bdi", {}, other.text?.split("\n")[0].slice(0, 140) || other.id);
    const specific = other.labels.filter((c) => nested || !other.labels.some((below) => isBelow(below, c)));
    const labels = specific.flatMap((c) => [", ", make("bdi", { className: isUnder(c, item.class) ? "has" : "" }, called(c))]);
    return make("div", { title: other.id }, "image" in other ? picture : caption, make("small", {}, ...labels.slice(1)));
  });
  byId("neighbors").replaceChildren(...cards);
}
