// What a reviewer's steps say of each row, and what that makes of its labels, exactly as `hmlc amend` will.
class Answers {
  said = new Map(); // for each row, each answered class and whether it applies
  chosen = new Map(); // for each item, the class that was added in its place
  skipped = new Set();

  // A step is [item, verb, class], and the verb is one of the methods at the end.
  constructor(steps) {
    for (const [at, verb, c] of steps) this[verb](at, c);
  }

  saidOf(row, applies) {
    return [...(this.said.get(row) ?? [])].filter(([, value]) => value === applies).map(([c]) => c);
  }

  // A no takes away its class and all under it. Then each yes adds its class.
  labels(row) {
    const denied = this.saidOf(row, false);
    const kept = rows[row].labels.filter((c) => !denied.some((other) => isUnder(c, other)));
    return [...new Set([...kept, ...this.saidOf(row, true)])];
  }

  // Without the ancestors, where the file gives those with every label.
  shownLabels(row) {
    const all = this.labels(row);
    return all.filter((c) => nested || !all.some((other) => isBelow(other, c)));
  }

  has(row, c) {
    return this.labels(row).some((other) => isUnder(other, c));
  }

  // "yes", "no", "skipped" or "open". An answer for another class of the row may settle it.
  status(at) {
    const { row, class: c } = items[at];
    const own = this.said.get(row)?.get(c);
    if (own !== undefined) return own ? "yes" : "no";
    if (this.saidOf(row, true).some((other) => isUnder(other, c))) return "yes";
    if (this.saidOf(row, false).some((other) => isUnder(c, other))) return "no";
    return this.skipped.has(at) ? "skipped" : "open";
  }

  table() {
    const lines = [...this.said].flatMap(([row, said]) =>
      [...said].map(([c, applies]) => [rows[row].cell, classes[c].cell ?? classes[c].code ?? classes[c].name, Number(applies)]),
    );
    return [["id", "class", "label"], ...lines].map((line) => `${line.join("\t")}\n`).join("");
  }

  // A no may stand above a yes only where it replaces a general label of the file. Elsewhere the newer answer wins.
  say(row, c, applies) {
    const said = this.said.get(row) ?? this.said.set(row, new Map()).get(row);
    for (const other of this.saidOf(row, !applies)) {
      if (applies && isBelow(c, other) && !rows[row].labels.includes(other)) said.delete(other);
      if (!applies && isBelow(other, c) && !rows[row].labels.includes(c)) said.set(other, false);
    }
    said.set(c, applies);
  }

  dropChosen(at) {
    if (this.chosen.has(at)) this.remove(at, this.chosen.get(at));
    this.chosen.delete(at);
  }

  yes(at) {
    this.dropChosen(at);
    this.say(items[at].row, items[at].class, true);
  }

  no(at) {
    this.remove(at, items[at].class);
  }

  instead(at, c) {
    const { row, class: doubted } = items[at];
    if (c === doubted) return this.yes(at);
    this.dropChosen(at);
    this.no(at);
    // Ancestors that the file gave only along with the doubted class go with it.
    const others = this.shownLabels(row).filter((other) => !isUnder(doubted, other));
    for (const above of nested || !rows[row].labels.includes(doubted) ? [] : this.labels(row)) {
      if (isUnder(doubted, above) && ![c, ...others].some((other) => isUnder(other, above))) this.remove(at, above);
    }
    if (!this.has(row, c)) this.chosen.set(at, c);
    this.add(at, c);
  }

  add(at, c) {
    if (!this.has(items[at].row, c)) this.say(items[at].row, c, true);
  }

  remove(at, c) {
    this.say(items[at].row, c, false);
  }

  skip(at) {
    this.skipped.add(at);
  }
}
