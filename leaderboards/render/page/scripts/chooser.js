// A choice of rows, which several parts of a board can share.

class Chooser {
  constructor(board, chosen) {
    this.board = board;
    // A row keeps its slot, and so its look, for as long as it is chosen.
    this.slots = new Map(chosen.map((place, slot) => [place, slot]));
    this.listeners = [];
  }

  /** The chosen rows in the order of the ranking, each with its slot. */
  get rows() {
    return places(this.board.rows)
      .filter((place) => this.slots.has(place))
      .map((place) => ({ ...this.board.rows[place], slot: this.slots.get(place) }));
  }

  /** Calls `listener` now, and after every change. */
  watch(listener) {
    this.listeners.push(listener);
    listener();
  }

  set(rows, chosen) {
    for (const place of rows) {
      if (!chosen) this.slots.delete(place);
      else if (!this.slots.has(place)) this.slots.set(place, this.freeSlot());
    }
    this.listeners.forEach((listener) => listener());
  }

  freeSlot() {
    const taken = new Set(this.slots.values());
    return places(this.board.rows).find((slot) => !taken.has(slot));
  }

  control() {
    const { rows } = this.board;
    const summary = element("summary");
    const boxes = rows.map((_, place) =>
      element("input", { type: "checkbox", autocomplete: "off", onchange: (event) => this.set([place], event.target.checked) }),
    );
    this.watch(() => {
      summary.textContent = `Choose rows (${this.slots.size} of ${rows.length} chosen)`;
      boxes.forEach((box, place) => (box.checked = this.slots.has(place)));
    });
    const forAll = (text, chosen) => element("button", { onclick: () => this.set(places(rows), chosen) }, text);
    return element(
      "details",
      { class: "chooser" },
      summary,
      controls(forAll("All", true), forAll("None", false)),
      element("div", { class: "choices" }, rows.map((row, place) => element("label", {}, boxes[place], row.label))),
    );
  }
}
