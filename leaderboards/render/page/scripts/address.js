// A board's choices, kept in the page's address, so that a link or Back gives the same view.

class Address {
  /** `links` lead to the board's sections, and keep its choices. */
  constructor(key, links) {
    Object.assign(this, { key, links, parts: [] });
    for (const link of links) link.addEventListener("click", () => this.section(link.dataset.at).scrollIntoView());
    addEventListener("hashchange", () => this.follow());
  }

  section(name) {
    return document.getElementById(`${this.key}-${name}`);
  }

  /** `fields` each have a `value`, by their name in the address. `show` draws what they say. */
  keep(fields, show) {
    this.parts.push({ fields: Object.entries(fields).map(([name, field]) => ({ name, field, usual: field.value })), show });
  }

  /** A section's address, with every choice that is not the usual one, and those in `more`. */
  of(at, more = {}) {
    const changed = this.parts.flatMap(({ fields }) => fields).filter(({ field, usual }) => field.value !== usual);
    const choices = Object.fromEntries(changed.map(({ name, field }) => [name, field.value]));
    return `#${new URLSearchParams({ board: this.key, at, ...choices, ...more })}`;
  }

  /** After a choice: a new step in the history, or with `amend`, a change to the last one. */
  record(at, more = {}, amend = false) {
    history[amend ? "replaceState" : "pushState"](null, "", this.of(at, more));
    this.show();
  }

  show() {
    for (const { show } of this.parts) show();
    for (const link of this.links) link.href = this.of(link.dataset.at);
  }

  follow() {
    let wanted = new URLSearchParams(location.hash.slice(1));
    if (wanted.get("board") !== this.key) wanted = new URLSearchParams();
    for (const { name, field, usual } of this.parts.flatMap(({ fields }) => fields)) {
      field.value = wanted.get(name) ?? usual;
      if (field.selectedIndex < 0) field.value = usual; // the link is older than this page's rows
    }
    this.show();
    const section = this.section(wanted.get("at") ?? (wanted.has("case") ? "cases" : ""));
    const box = section?.getBoundingClientRect();
    if (box && (box.bottom < 0 || box.top > innerHeight - 200)) section.scrollIntoView();
  }
}
