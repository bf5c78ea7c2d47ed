// One study: its images, its reference, and each row's report judged against that.

/** Each finding of a report or its reference, with "right", "invented" or "missed". */
function judged(cases, study, row) {
  const [said] = cases.reports[study.reports[row]];
  const [truth] = cases.reports[study.reference];
  return [
    ...said.map((name) => ({ name, verdict: truth.includes(name) ? "right" : "invented" })),
    ...truth.filter((name) => !said.includes(name)).map((name) => ({ name, verdict: "missed" })),
  ];
}

function reportText(cases, report, verdictOf) {
  const sentences = cases.reports[report][1].map((place) => cases.sentences[place]);
  const spans = sentences.flatMap(([text, names]) => [element("span", { class: names.length ? verdictOf(names) : null }, text), " "]);
  return element("p", {}, sentences.length ? spans : small("(empty)"));
}

function readingCard(cases, study, row, isMatch) {
  const [truth] = cases.reports[study.reference];
  const scores = cases.metrics.map(({ title }, metric) => `${title} ${numberText(study.scores[row][metric])}`);
  return element(
    "div",
    { class: isMatch ? "reading matches" : "reading" },
    element("h6", {}, cases.rows[row]),
    small(scores.join(" · ")),
    reportText(cases, study.reports[row], (names) => (names.every((name) => truth.includes(name)) ? "right" : "invented")),
    judged(cases, study, row).map(({ name, verdict }) => element("span", { class: `tag ${verdict}` }, `${verdict}: ${name}`)),
  );
}

/** The rows in `matching` come first, outlined. */
function caseView(cases, study, address, matching) {
  const [truth] = cases.reports[study.reference];
  const pictures = study.pictures.map((picture, view) =>
    element("img", { src: `data:image/jpeg;base64,${picture}`, alt: `View ${view + 1} of ${study.id}` }),
  );
  const reference = element(
    "div",
    { class: "reading" },
    element("h6", {}, "Reference"),
    reportText(cases, study.reference, () => "stated"),
    truth.length ? truth.map((name) => element("span", { class: "tag stated" }, name)) : small("The labeler reads no finding."),
  );
  const order = new Set([...matching, ...places(cases.rows)]);
  return [
    element("h5", {}, element("a", { href: address }, study.id)),
    element("div", { class: "study" }, pictures, reference),
    element("div", { class: "readings" }, [...order].map((row) => readingCard(cases, study, row, matching.includes(row)))),
  ];
}
