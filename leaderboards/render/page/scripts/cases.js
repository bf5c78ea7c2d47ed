// Filtering, sorting and stepping through the cases. The address says which one is shown.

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

function showCases(board, part) {
  const { cases } = board;
  const plain = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
  const texts = cases.reports.map(({ text }) => plain(text));
  const findings = [...new Set(cases.reports.flatMap((report) => report.findings))].sort();
  const orders = caseOrders(cases);
  const filters = {
    Method: menu(["Any", ...cases.rows], 0, refilter),
    Error: menu(["Any", ...Object.values(cases.kinds)], 0, refilter),
    Finding: menu(["Any", ...findings], 0, refilter),
    Verdict: menu(["Any", ...CASE_VERDICTS], 0, refilter),
  };
  const search = element("input", { type: "search", placeholder: "Words or an id", autocomplete: "off", oninput: refilter });
  const sorting = menu(orders.map((order) => order.title), 0, refilter);
  const list = element("select", { size: 12, "aria-label": "Studies", onchange: () => go(list.selectedIndex) });
  const previous = element("button", { onclick: () => go(list.selectedIndex - 1) }, "Previous");
  const next = element("button", { onclick: () => go(list.selectedIndex + 1) }, "Next");
  const [counter, view] = [element("output"), element("div", { class: "case" })];
  const steps = element("div", { class: "controls steps" }, previous, next, counter);
  const address = (study) => `#${new URLSearchParams({ board: board.key, case: study.id })}`;
  let found = [];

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

  function show(place) {
    list.selectedIndex = place;
    // Not `disabled`, which would drop the keyboard's focus at either end of the list.
    previous.setAttribute("aria-disabled", place <= 0);
    next.setAttribute("aria-disabled", place >= found.length - 1);
    counter.textContent = found.length ? `${place + 1} of ${found.length}` : "0 of 0";
    if (!found.length) return fill(view, empty("No case matches."));
    const { study, matching } = found[place];
    fill(view, caseView(cases, study, address(study), matching.length < cases.rows.length ? matching : []));
  }

  function go(place) {
    if (!found[place]) return;
    history.pushState(null, "", address(found[place].study));
    show(place);
  }

  function refilter() {
    filter();
    show(0);
    history.replaceState(null, "", found.length ? address(found[0].study) : `#${board.key}-failures`);
  }

  function followAddress() {
    const wanted = new URLSearchParams(location.hash.slice(1));
    if (wanted.get("board") !== board.key) {
      if (!location.hash || !view.hasChildNodes()) show(0);
      return;
    }
    const place = () => found.findIndex(({ study }) => study.id === wanted.get("case"));
    if (place() < 0) {
      for (const each of Object.values(filters)) each.selectedIndex = 0;
      search.value = "";
      filter();
    }
    if (place() >= 0) show(place());
    else {
      list.selectedIndex = -1;
      counter.textContent = "";
      fill(view, empty(`The study ${wanted.get("case")} is not among this page's cases.`));
    }
    const { top } = steps.getBoundingClientRect();
    if (top < 0 || top > innerHeight - 40) part.scrollIntoView();
  }

  fill(
    part,
    controls(Object.entries(filters).map(([name, each]) => labelled(name, each)), labelled("Search", search), labelled("Order", sorting)),
    element("div", { class: "browser" }, list, element("div", {}, steps, view)),
  );
  filter();
  followAddress();
  addEventListener("hashchange", followAddress);
}
