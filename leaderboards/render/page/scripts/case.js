// One study: its images, its reference, and each row's report judged against that.

/** Each finding of a report or its reference, with "right", "invented" or "missed". */
function judged(cases, study, row) {
  const said = cases.reports[study.reports[row]].findings;
  const truth = cases.reports[study.reference].findings;
  return [
    ...said.map((name) => ({ name, verdict: truth.includes(name) ? "right" : "invented" })),
    ...truth.filter((name) => !said.includes(name)).map((name) => ({ name, verdict: "missed" })),
  ];
}

const errorsOf = (cases, study, row) => study.errors[row].map((place) => cases.errors[place]);

/** A text, with the spans that `errors` have on its `side` marked. Spans may overlap. */
function reportText(cases, report, errors = [], side) {
  const { text, phrases } = cases.reports[report];
  const letters = [...text]; // Python counts code points
  const marks = errors.filter((error) => error[side]);
  const cuts = [...new Set([0, letters.length, ...phrases.flat(), ...marks.flatMap((error) => error[side])])].sort((a, b) => a - b);
  const pieces = cuts.slice(1).flatMap((end, place) => {
    const words = letters.slice(cuts[place], end).join("");
    const covers = ([from, to]) => from < end && end <= to;
    const own = marks.filter((error) => covers(error[side]));
    if (!own.length) return phrases.some(covers) ? element("span", { class: "stated" }, words) : words;
    const ending = new Set(own.filter((error) => error[side][1] === end).map(({ kind }) => cases.kinds[kind]));
    const title = own.map(({ reason }) => reason).join("\n");
    return element("mark", { class: own[0].kind, title, "data-kinds": [...ending].join(", ") || null }, words);
  });
  return element("p", {}, text.trim() ? pieces : small("(empty)"));
}

function readingCard(cases, study, row, isMatch) {
  const errors = errorsOf(cases, study, row);
  const scores = cases.metrics.map(({ title }, metric) => `${title} ${numberText(study.scores[row][metric])}`);
  return element(
    "div",
    { class: isMatch ? "reading matches" : "reading" },
    element("h6", {}, cases.rows[row]),
    small(scores.join(" · ")),
    reportText(cases, study.reports[row], errors, "prediction"),
    // Each row errs in other places of the reference, so each has its own copy to mark.
    errors.some((error) => error.reference)
      ? element("blockquote", {}, small("Reference"), reportText(cases, study.reference, errors, "reference"))
      : null,
    element("ul", {}, errors.map(({ kind, reason }) => element("li", {}, element("b", {}, cases.kinds[kind]), ` ${reason}`))),
    judged(cases, study, row).map(({ name, verdict }) => element("span", { class: `tag ${verdict}` }, `${verdict}: ${name}`)),
  );
}

/** The rows in `matching` come first, outlined. */
function caseView(cases, study, address, matching) {
  const truth = cases.reports[study.reference].findings;
  const pictures = study.pictures.map((picture, view) =>
    element("img", { src: `data:image/jpeg;base64,${picture}`, alt: `View ${view + 1} of ${study.id}` }),
  );
  const reference = element(
    "div",
    { class: "reading" },
    element("h6", {}, "Reference"),
    reportText(cases, study.reference),
    truth.length ? truth.map((name) => element("span", { class: "tag stated" }, name)) : small("None of the CheXpert findings."),
  );
  const order = new Set([...matching, ...places(cases.rows)]);
  return [
    element("h5", {}, element("a", { href: address }, study.id)),
    element("div", { class: "study" }, pictures, reference),
    element("div", { class: "readings" }, [...order].map((row) => readingCard(cases, study, row, matching.includes(row)))),
  ];
}
