// Filtering, sorting and stepping through the cases. The address holds every choice.

const CASE_VERDICTS = ["missed", "invented", "right"];

/** The orders on offer. `value` is one row's number for one study, and `sign` 1 puts low first. */
function caseOrders(cases) {
  const count = (wanted) => (study, row) => judged(cases, study, row).filter(({ verdict }) => verdict === wanted).length;
  return [
    { title: "Dataset order" },
    ...cases.metrics.flatMap(({ title, direction }, metric) => {
      const value = (study, row) => study.scores[row][metric];
      return [
        { title: `${title}, worst first`, value, sign: direction },
        { title: `${title}, best first`, value, sign: -direction },
      ];
    }),
    { title: "Most errors first", value: (study, row) => study.errors[row].length, sign: -1 },
    { title: "Most missed first", value: count("missed"), sign: -1 },
    { title: "Most invented first", value: count("invented"), sign: -1 },
  ];
}

/** The studies that pass, each with the rows that make it pass and their mean for the order. */
function findCases(cases, texts, { rows, kind, finding, verdict, words, order }) {
  const isWanted = (each) => (!finding || each.name === finding) && (!verdict || each.verdict === verdict);
  const found = cases.studies.map((study) => {
    const shared = `${study.id.toLowerCase()}\n${texts[study.reference]}`;
    const matching = rows.filter(
      (row) =>
        (!kind || errorsOf(cases, study, row).some((error) => error.kind === kind)) &&
        (!(finding || verdict) || judged(cases, study, row).some(isWanted)) &&
        (shared.includes(words) || texts[study.reports[row]].includes(words)),
    );
    const values = order.value ? rows.map((row) => order.value(study, row)) : [];
    return { study, matching, value: average(values.filter((value) => value !== null)) };
  });
  return found.filter(({ matching }) => matching.length).sort((one, other) => byNumber(one.value, other.value, order.sign));
}

function showCases(board, part, address) {
  const { cases } = board;
  const plain = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
  const texts = cases.reports.map(({ text }) => plain(text));
  const findings = [...new Set(cases.reports.flatMap((report) => report.findings))].sort();
  const orders = caseOrders(cases);
  const filters = {
    method: menu(["Any", ...cases.rows], 0, refilter),
    error: menu(["Any", ...Object.values(cases.kinds)], 0, refilter),
    finding: menu(["Any", ...findings], 0, refilter),
    verdict: menu(["Any", ...CASE_VERDICTS], 0, refilter),
  };
  const search = element("input", { type: "search", placeholder: "Words or an id", autocomplete: "off", oninput: refilter });
  const sorting = menu(orders.map((order) => order.title), 0, refilter);
  const fields = { ...filters, search, order: sorting };
  const open = { value: "" }; // a study's id, or nothing for the first that passes
  const list = element("select", { size: 12, autocomplete: "off", "aria-label": "Studies", onchange: () => go(list.selectedIndex) });
  const previous = element("button", { onclick: () => go(list.selectedIndex - 1) }, "Previous");
  const next = element("button", { onclick: () => go(list.selectedIndex + 1) }, "Next");
  const [counter, view] = [element("output"), element("div", { class: "case" })];
  let found = [];
  let foundFor = null;

  function filter() {
    const [method, kind, finding, verdict] = Object.values(filters).map((each) => each.selectedIndex - 1);
    const order = orders[sorting.selectedIndex];
    found = findCases(cases, texts, {
      rows: method < 0 ? places(cases.rows) : [method],
      kind: Object.keys(cases.kinds)[kind],
      finding: findings[finding],
      verdict: CASE_VERDICTS[verdict],
      words: plain(search.value),
      order,
    });
    fill(list, found.map(({ study, value }) => element("option", {}, order.value ? `${numberText(value, 2)} · ${study.id}` : study.id)));
  }

  function show() {
    const choices = JSON.stringify(Object.values(fields).map((field) => field.value));
    if (choices !== foundFor) filter();
    foundFor = choices;
    const place = found.findIndex(({ study }) => !open.value || study.id === open.value);
    list.selectedIndex = place;
    // Not `disabled`, which would drop the keyboard's focus at either end of the list.
    previous.setAttribute("aria-disabled", place <= 0);
    next.setAttribute("aria-disabled", place >= found.length - 1);
    const isFiltered = found.length < cases.studies.length;
    counter.textContent = `${place + 1} of ${found.length}${isFiltered ? ` that match, among ${cases.studies.length}` : ""}`;
    if (place < 0) return fill(view, empty(open.value ? `The study ${open.value} is not among these cases.` : "No case matches."));
    const { study, matching } = found[place];
    fill(view, caseView(cases, study, address.of("cases", { case: study.id }), matching.length < cases.rows.length ? matching : []));
  }

  function go(place) {
    if (!found[place]) return;
    open.value = found[place].study.id;
    address.record("cases");
  }

  /** A search is one step in the history, however many letters it has. */
  function refilter({ target }) {
    const isTyping = target === search && !open.value && new URLSearchParams(location.hash).has("search");
    open.value = "";
    address.record("cases", {}, isTyping);
  }

  fill(
    part,
    controls(Object.entries(fields).map(([name, field]) => labelled(name[0].toUpperCase() + name.slice(1), field))),
    element("div", { class: "browser" }, list, element("div", {}, element("div", { class: "controls steps" }, previous, next, counter), view)),
  );
  address.keep({ ...fields, case: open }, show);
}
