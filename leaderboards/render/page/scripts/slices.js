// Where does it fail? Scores on the slices that the records hold, and on those of --by.

const DIVISIONS = new Map([
  ["normal", ["Normal or abnormal", "A study is normal if its reference has the label No Finding. It then has no finding to recall, so clinical scores have no gap."]],
  ["seen", ["Seen in training", "A reference is seen if it is among the training reports word for word."]],
  ["finding", ["Finding", "Each slice has the studies whose reference states that finding, so slices overlap."]],
  ["length", ["Reference length", "The studies are divided by the number of words in their reference."]],
  ["fold", ["Fold", "Each fold was predicted by a model of its own."]],
]);

/** `estimates(row)` gives [value, low, high] for each of `parts`. */
function sliceChart(width, title, parts, rows, estimates) {
  const labelWidth = Math.min(170, width * 0.38);
  const labels = parts.map(({ name, samples }) => wrapped(`${name} (${samples})`, Math.floor(labelWidth / 6.6)));
  const datasets = rows.flatMap((row, place) => {
    const offset = (0.8 * (place + 0.5)) / rows.length - 0.4;
    return parts.flatMap((part, index) => {
      const [value, low, high] = estimates(row)[index];
      const data = [low, value, high].map((x) => ({ x: x ?? value, y: index + offset }));
      const label = `${row.label}, ${part.name}: ${numberText(value)} ${intervalText(low, high)}`;
      const hollow = low === null ? { backgroundColor: colour("paper") } : {};
      return value === null ? [] : [{ ...lineStyle(row.slot), ...hollow, data, label, pointRadius: [0, 4, 0], clip: 8 }];
    });
  });
  return {
    name: `${title} on each slice`,
    height: 64 + parts.length * Math.min(160, Math.max(46, 16 + 10 * rows.length)),
    type: "scatter",
    data: { datasets },
    options: {
      scales: {
        x: axis(title, { ticks: { maxTicksLimit: 6, maxRotation: 0 } }),
        y: {
          min: -0.5,
          max: parts.length - 0.5,
          reverse: true,
          grid: { offset: true, drawTicks: false },
          afterBuildTicks: (scale) => (scale.ticks = places(parts).map((value) => ({ value }))),
          afterFit: (scale) => (scale.width = labelWidth + 12),
          ticks: { autoSkip: false, padding: 8, color: colour("ink"), callback: (value) => labels[value] },
        },
      },
    },
    tooltip: ({ dataset, dataIndex }) => (dataIndex === 1 ? dataset.label : ""),
  };
}

function sliceTable(parts, rows, estimates) {
  const heads = parts.map(({ name, samples, minus }) =>
    minus === null ? columnHead(name, small(samples === 1 ? "1 report" : `${samples} reports`)) : columnHead("Gap", small(`${name} minus ${minus}`)),
  );
  function estimateCell([value, low, high], place) {
    if (value === null) return cell(numberText(value));
    if (parts[place].minus === null) return cell(numberText(value), small(intervalText(low, high)));
    return cell(signedText(value), small(intervalText(low, high, preciseText)));
  }
  const lines = rows.map((row) => element("tr", {}, rowHead(swatch(row.slot), row.label), estimates(row).map(estimateCell)));
  return table("Scores on each slice", [columnHead("Row"), ...heads], lines);
}

function showSlices(board, part, chooser) {
  const { divisions } = board;
  if (!divisions.length) {
    return fill(part, empty("These records hold no slices. To get them, score the predictions again with ", element("code", {}, "score --name"), "."));
  }
  const metrics = board.metrics.filter((metric) => metric.headline);
  const about = ({ by }) => DIVISIONS.get(by) ?? [by, ""];
  const division = menu(divisions.map((each) => about(each)[0]), 0, update);
  const metric = menu(metrics.map((each) => each.title), board.rankBy, update);
  const parts = () => divisions[division.selectedIndex].parts;
  const rows = () => chooser.rows.filter((row) => row.slices);
  const estimates = (row) => row.slices[division.selectedIndex][metric.selectedIndex];
  const plot = chart((width) =>
    sliceChart(width, metrics[metric.selectedIndex].title, parts().filter(({ minus }) => minus === null), rows(), estimates),
  );
  const scores = element("div");

  function update() {
    const lacking = chooser.rows.filter((row) => !row.slices).map((row) => row.label);
    fill(scores, sliceTable(parts(), rows(), estimates), notes(
      lacking.length && `These rows' records hold no slices: ${lacking.join("; ")}.`,
      about(divisions[division.selectedIndex])[1],
      "Intervals are 95%, over studies and seeds. A slice that is too small for one has a hollow dot.",
    ));
    plot.draw();
  }

  fill(part, chooser.control(), controls(labelled("Divide by", division), labelled("Score", metric)), scores, element("div", { class: "narrow" }, plot.node));
  chooser.watch(update);
}
