// Making tables, and sorting and folding those that came with the page.

const columnHead = (...children) => element("th", { scope: "col" }, ...children);
const rowHead = (...children) => element("th", { scope: "row" }, ...children);
const cell = (...children) => element("td", {}, ...children);

function table(name, heads, lines) {
  const node = element(
    "div",
    { class: "scroll", tabindex: 0, role: "region", "aria-label": name },
    element("table", {}, element("thead", {}, element("tr", {}, heads)), element("tbody", {}, lines)),
  );
  overflowHints.observe(node);
  return node;
}

/** Marks each table as one that fits or one that scrolls sideways, which the styles treat apart. */
const overflowHints = new ResizeObserver((entries) => {
  for (const { target } of entries) {
    if (!target.isConnected) overflowHints.unobserve(target);
    requestAnimationFrame(() => {
      const overflows = target.scrollWidth > target.clientWidth;
      target.classList.toggle("overflows", overflows);
      target.classList.toggle("fits", !overflows);
    });
  }
});

function makeSortable(node) {
  for (const head of node.tHead.rows[0].cells) {
    head.addEventListener("click", () => {
      const before = head.getAttribute("aria-sort");
      const descending = before ? before === "ascending" : head.dataset.direction === "1";
      for (const other of head.parentElement.cells) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", descending ? "descending" : "ascending");

      const value = (line) => {
        const { number } = line.cells[head.cellIndex].dataset;
        return number === undefined ? null : Number(number);
      };
      const order = (one, other) => byNumber(value(one), value(other), descending ? -1 : 1);
      node.tBodies[0].append(...[...node.tBodies[0].rows].sort(order));
      markVariants(node);
    });
  }
  markVariants(node);
}

/** Whatever the order, a method's first row stands for it, and its later ones can be folded away. */
function markVariants(node) {
  const seen = new Set();
  for (const line of node.tBodies[0].rows) {
    line.classList.toggle("variant", seen.has(line.dataset.method));
    seen.add(line.dataset.method);
  }
}

function makeFoldable(article, button) {
  const name = (folded) => (button.textContent = folded ? "Show all rows" : "Show one row for each method");
  name(false);
  button.hidden = !article.querySelector(".variant");
  button.addEventListener("click", () => name(article.classList.toggle("folded")));
}

/** A browser does not scroll to a button that is partly in view, though a heading may cover it. */
function revealFocus({ target }) {
  if (target.matches(".scroll :focus-visible")) target.closest("th").scrollIntoView({ block: "nearest", inline: "nearest" });
}
