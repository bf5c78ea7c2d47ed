// Does it find this disease?

const MEASURES = [
  { key: "f1", title: "F1", chance: 0 },
  { key: "reportAuc", title: "AUC from reports", chance: 0.5 },
  { key: "probabilityAuc", title: "AUC from probabilities", chance: 0.5 },
];

function heatLines(row) {
  const name = element("th", { scope: "rowgroup" }, row.label);
  const remark = row.findings.some(Boolean) ? null : "No clinical scores";
  const rest = element("td", { colspan: row.findings.length + 1, style: "text-align: left" }, remark);
  const lines = MEASURES.flatMap(({ key, title, chance }) => {
    const values = row.findings.map((finding) => finding?.[key] ?? null);
    const mean = average(values.filter((value) => value !== null));
    const shaded = (value) =>
      element("td", { style: `--strength: ${Math.max(0, (value - chance) / (1 - chance))}` }, numberText(value, 2));
    return mean === null ? [] : [element("tr", {}, rowHead(title), [mean, ...values].map(shaded))];
  });
  return [element("tr", { class: "group" }, name, rest), ...lines];
}

function findingTable(rows, label) {
  const columns = [{ key: "precision", title: "Precision" }, { key: "recall", title: "Recall" }, ...MEASURES];
  const lines = rows.map((row) =>
    element("tr", {}, rowHead(swatch(row.slot), row.label), columns.map(({ key }) => cell(numberText(row.findings[label]?.[key] ?? null)))),
  );
  return table("Scores for the chosen finding", [columnHead("Row"), ...columns.map(({ title }) => columnHead(title))], lines);
}

function rocChart(width, rows, label, name) {
  const points = (pairs) => pairs.map(([x, y]) => ({ x, y }));
  const datasets = rows.flatMap((row) => {
    const found = row.findings[label];
    if (!found?.point) return [];
    const style = { ...lineStyle(row.slot), clip: 8 };
    const fromReports = `${row.label}, from reports: AUC ${numberText(found.reportAuc)}`;
    const curve = found.curve
      ? { data: points(found.curve), label: `${row.label}, from probabilities: AUC ${numberText(found.probabilityAuc)}` }
      : { data: points([[0, 0], found.point, [1, 1]]), label: "" };
    return [{ ...style, data: points([found.point]), label: fromReports, pointRadius: 5 }, { ...style, ...curve, pointRadius: 0, pointHitRadius: 6 }];
  });
  datasets.push({ data: points([[0, 0], [1, 1]]), label: "", showLine: true, borderColor: colour("rule"), borderWidth: 1, pointRadius: 0 });
  const unit = { min: 0, max: 1, ticks: { stepSize: 0.2 } };
  return {
    name: `ROC curves for ${name}`,
    height: Math.min(440, width),
    type: "scatter",
    data: { datasets },
    options: { scales: { x: axis("False positive rate", unit), y: axis("True positive rate", unit) } },
    tooltip: ({ dataset }) => dataset.label,
  };
}

function showFindings(board, part, chooser) {
  const { labels } = board;
  if (!labels.length) return fill(part, empty("These records hold no clinical scores. Score with the metric ce to get them."));
  const diseases = labels.filter((label) => label.name !== "No Finding");
  const commonest = labels.indexOf(diseases.sort((one, other) => other.support - one.support)[0]);
  const finding = menu(labels.map(({ name, support }) => `${name} (${support} positive)`), Math.max(commonest, 0), showOne);
  const buttons = labels.map(({ name }, place) => element("button", { onclick: () => choose(place) }, name));
  const heads = [columnHead("Row"), columnHead("Mean"), ...labels.map(({ support }, place) => columnHead(buttons[place], small(support)))];
  const [overview, detail] = [element("div", { class: "heat" }), element("div")];
  const plot = chart((width) => rocChart(width, chooser.rows, finding.selectedIndex, labels[finding.selectedIndex].name));

  function choose(place) {
    finding.selectedIndex = place;
    showOne();
  }

  function showOne() {
    const place = finding.selectedIndex;
    const hasCurves = board.rows.some((row) => row.findings[place]?.point);
    buttons.forEach((button, other) => button.setAttribute("aria-pressed", other === place));
    fill(detail, findingTable(chooser.rows, place), notes(
      hasCurves
        ? "A dot is a row's reports. Its line is the mean curve of its seeds' probabilities if it gives any, and otherwise joins the dot to the corners."
        : "The references have only one class for this finding, so there is no curve and no AUC.",
    ));
    plot.draw();
  }

  fill(
    part,
    element("p", {}, "A report either states a finding or does not, which gives the AUC from reports. A method that also gives probabilities has a second AUC, from those, which does not describe its reports."),
    chooser.control(),
    overview,
    notes("Values are means over seeds. Under each finding is its number of positive references; where that is small, the scores are noisy."),
    controls(labelled("Finding", finding)),
    element("div", { class: "columns" }, plot.node, detail),
  );
  chooser.watch(() => {
    fill(overview, table("Scores for each finding", heads, chooser.rows.flatMap(heatLines)));
    showOne();
  });
}
