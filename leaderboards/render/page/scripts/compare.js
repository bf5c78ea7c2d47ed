// Is A better than B?

const VERDICTS = {
  a: "A is better",
  b: "B is better",
  unclear: "No clear difference",
  untested: "No verdict",
  missing: "Not scored",
};

/** Row a minus row b on one metric. The page holds each pair's tests one way round. */
function difference(board, a, b, metric) {
  const [ours, theirs] = [a, b].map((place) => board.rows[place].scores[metric].mean);
  let [low, high, p, detectable, side] = board.differences[Math.max(a, b)][Math.min(a, b)][metric] ?? Array(5).fill(null);
  if (a < b && low !== null) [low, high, side] = [-high, -low, -side];
  const gap = ours === null || theirs === null ? null : ours - theirs;
  const sign = side * board.metrics[metric].direction;
  let verdict = sign > 0 ? "a" : sign < 0 ? "b" : "unclear";
  if (low === null) verdict = "untested";
  if (gap === null) verdict = "missing";
  return { ...board.metrics[metric], ours, theirs, gap, low, high, p, detectable, verdict };
}

/** The interval around 0, on a scale of its own, with whatever favours A on the right. */
function differenceSpan({ gap, low, high, direction }) {
  if (gap === null || low === null) return null;
  const reach = Math.max(...[gap, low, high].map(Math.abs)) || 1;
  const at = (value) => 50 + (46 * direction * value) / reach;
  const [left, right] = [at(low), at(high)].sort((one, other) => one - other);
  return element(
    "span",
    { class: "span", "aria-hidden": true },
    element("i", { class: "zero" }),
    element("i", { class: "bar", style: `left: ${left}%; width: ${right - left}%` }),
    element("i", { class: "dot", style: `left: ${at(gap)}%` }),
  );
}

function differenceTable(name, differences) {
  const heads = [
    columnHead("Score"),
    element("th", { scope: "col", class: "text" }, "Verdict"),
    columnHead("A minus B", small("95% interval")),
    element("th", { scope: "col", style: "text-align: center" }, small("favours B | favours A")),
    columnHead("A"),
    columnHead("B"),
    columnHead("p", small("Holm")),
    columnHead("Detectable"),
  ];
  const lines = differences.map((each) => {
    const kind = ["a", "b"].includes(each.verdict) ? each.verdict : "none";
    return element(
      "tr",
      {},
      rowHead(each.title),
      element("td", { class: "text" }, element("span", { class: `verdict ${kind}` }, VERDICTS[each.verdict])),
      cell(signedText(each.gap), each.gap === null ? null : small(intervalText(each.low, each.high, preciseText))),
      cell(differenceSpan(each)),
      cell(numberText(each.ours)),
      cell(numberText(each.theirs)),
      cell(each.p !== null && each.p < 0.001 ? "<0.001" : numberText(each.p)),
      cell(numberText(each.detectable)),
    );
  });
  return table(name, heads, lines);
}

function answer(first, second, differences) {
  const sentences = {
    a: [element("b", {}, first.label), " is better on "],
    b: [element("b", {}, second.label), " is better on "],
    unclear: ["There is no clear difference on "],
    untested: ["There is no test, and so no answer either way, on "],
    missing: ["One or both were not scored on "],
  };
  return Object.entries(sentences).flatMap(([verdict, start]) => {
    const titles = differences.filter((each) => each.verdict === verdict).map((each) => each.title);
    return titles.length ? [element("p", {}, start, `${new Intl.ListFormat("en-GB").format(titles)}.`)] : [];
  });
}

function showComparison(board, part, address) {
  if (board.rows.length < 2) return fill(part, empty("A comparison needs two rows, and this ranking has one."));
  const labels = board.rows.map((row) => row.label);
  const baseline = board.rows.findIndex((row, place) => row.constant && place > 0);
  const [first, second] = [0, Math.max(baseline, 1)].map((place) => menu(labels, place, choose));
  const summary = element("div", { class: "answer", "aria-live": "polite" });
  const [headline, further] = [element("div"), element("div")];
  const link = element("a", {}, "Link to this comparison");
  // Both are always named, since the usual pair changes with the ranking.
  const chosen = () => ({ a: first.value, b: second.value });

  function choose() {
    address.record("compare", chosen());
  }

  function swap() {
    [first.selectedIndex, second.selectedIndex] = [second.selectedIndex, first.selectedIndex];
    choose();
  }

  function update() {
    const [a, b] = [first.selectedIndex, second.selectedIndex];
    link.href = address.of("compare", chosen());
    if (a === b) {
      fill(summary, "Choose two different rows.");
      return [headline, further].forEach((node) => fill(node));
    }
    const all = places(board.metrics).map((metric) => difference(board, a, b, metric));
    const main = all.filter((each) => each.headline);
    const pair = [board.rows[a], board.rows[b]];
    fill(summary, answer(...pair, main));
    fill(further, differenceTable("Differences in further scores", all.filter((each) => !each.headline)));
    fill(headline, differenceTable("Differences", main), notes(
      "Better means p ≤ 0.05 in a paired t test over studies and seeds, after Holm's correction for this table's scores but not for the number of pairs that you look at.",
      main.some((each) => each.verdict === "unclear") && "Detectable is the smallest true difference that the test would find 4 times in 5.",
      ...pair.map((row) => row.oneSeed),
      ...pair.map((row) => row.file && `A verdict on ${row.label} is about that file of reports, not its method.`),
    ));
  }

  part.classList.add("differences");
  fill(
    part,
    controls(labelled("A", first), labelled("B", second), element("button", { onclick: swap }, "Swap"), link),
    summary,
    headline,
    board.metrics.every((metric) => metric.headline)
      ? null
      : element("details", {}, element("summary", {}, "Differences in further scores"), further),
  );
  address.keep({ a: first, b: second }, update);
}
