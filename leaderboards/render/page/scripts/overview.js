// The two charts under the ranking. Both show every row.

const metricMenu = (board, chosen, onchange) => menu(board.metrics.map((metric) => metric.title), chosen, onchange);

/** One line for each of `lines`: a label, with a mean and its interval and maybe a shuffled score. */
function intervalChart(width, title, lines) {
  const labelWidth = Math.min(290, width * 0.48);
  const labels = lines.map((line) => wrapped(line.label, Math.floor(labelWidth / 6.6)));
  const inks = lines.map((line) => colour(line.series));
  const points = { type: "line", showLine: false, pointRadius: 4, clip: 8 };
  return {
    name: `${title} with its 95% interval`,
    height: 64 + lines.length * (4 + 7.5 * Math.max(...labels.map((label, place) => label.length + (labels[place + 1]?.length ?? 1)))),
    type: "bar",
    data: {
      labels,
      datasets: [
        { ...points, data: lines.map((line) => line.mean), backgroundColor: inks, borderColor: inks },
        { ...points, data: lines.map((line) => line.shuffled ?? null), pointStyle: "crossRot", borderColor: colour("soft") },
        { data: lines.map(({ low, high }) => (low === null ? null : [low, high])), backgroundColor: inks, barThickness: 2 },
      ],
    },
    options: {
      indexAxis: "y",
      interaction: { mode: "index", axis: "y", intersect: false },
      scales: {
        x: axis(title, { beginAtZero: false, ticks: { maxTicksLimit: 7, maxRotation: 0 } }),
        y: {
          grid: { display: false },
          ticks: { autoSkip: false, color: colour("ink") },
          afterFit: (scale) => (scale.width = labelWidth + 12),
        },
      },
    },
    tooltip({ datasetIndex, dataIndex }) {
      const { mean, low, high } = lines[dataIndex];
      return datasetIndex === 0 ? `${numberText(mean)} ${intervalText(low, high)}` : "";
    },
  };
}

function showIntervals(board, part) {
  const metric = metricMenu(board, board.rankBy, () => plot.draw());
  const plot = chart((width) => {
    const lines = board.rows.map((row, place) => {
      const score = row.scores[metric.selectedIndex];
      const remark = score.mean === null ? " (n/a)" : score.low === null ? " (no interval)" : "";
      return {
        ...score,
        label: `${place + 1}. ${row.label}${remark}`,
        shuffled: score.gain === null ? null : score.mean - score.gain,
        series: row.constant ? "series-1" : "series-0",
      };
    });
    return intervalChart(width, board.metrics[metric.selectedIndex].title, lines);
  });
  fill(
    part,
    element("h4", {}, "Scores with intervals"),
    controls(labelled("Score", metric)),
    plot.node,
    notes("A dot is the score, a bar its 95% interval, and × the shuffled score. Constant rows are orange."),
  );
}

/** Writes each point's rank beside it. Ranks that would overprint are listed together. */
const rankLabels = {
  id: "ranks",
  afterDatasetsDraw(plot) {
    const groups = [];
    plot.getDatasetMeta(0).data.forEach(({ x, y }, index) => {
      let group = groups.find((other) => Math.abs(other.x - x) < 30 && Math.abs(other.y - y) < 12);
      if (!group) groups.push((group = { x, y, ranks: [] }));
      group.ranks.push(plot.data.datasets[0].data[index].rank);
    });
    Object.assign(plot.ctx, { fillStyle: colour("ink"), font: "12px system-ui, sans-serif", textBaseline: "bottom" });
    for (const { x, y, ranks } of groups) {
      const onRight = x > (plot.chartArea.left + plot.chartArea.right) / 2;
      plot.ctx.textAlign = onRight ? "right" : "left";
      plot.ctx.fillText(ranks.join(", "), x + (onRight ? -5 : 5), y - 2);
    }
  },
};

function showFrontier(board, part) {
  if (board.rows.length < 2 || board.metrics.length < 2) return;
  const others = places(board.metrics).filter((place) => place !== board.rankBy);
  const findings = others.find((place) => board.metrics[place].name === "ce13_f1_micro");
  const across = metricMenu(board, findings ?? others[0], () => plot.draw());
  const up = metricMenu(board, board.rankBy, () => plot.draw());
  const absent = element("div");
  const plot = chart((width) => {
    const [x, y] = [across.selectedIndex, up.selectedIndex];
    const all = board.rows.map((row, place) => ({ x: row.scores[x].mean, y: row.scores[y].mean, rank: place + 1, row }));
    const data = all.filter((point) => point.x !== null && point.y !== null);
    const lacking = all.filter((point) => !data.includes(point)).map((point) => point.row.label);
    fill(absent, notes(
      "Each dot is a row, numbered by its rank.",
      lacking.length && `Not drawn, for lack of one of the scores: ${lacking.join("; ")}.`,
    ));
    const inks = data.map((point) => colour(point.row.constant ? "series-1" : "series-0"));
    return {
      name: `${board.metrics[y].title} against ${board.metrics[x].title}`,
      height: Math.min(380, width),
      type: "scatter",
      data: { datasets: [{ data, backgroundColor: inks, borderColor: inks, pointRadius: 4, clip: false }] },
      options: { scales: { x: axis(board.metrics[x].title), y: axis(board.metrics[y].title) }, layout: { padding: { top: 14 } } },
      plugins: [rankLabels],
      tooltip: ({ raw }) => `${raw.rank}. ${raw.row.label}: ${numberText(raw.x)}, ${numberText(raw.y)}`,
    };
  });
  fill(part, element("h4", {}, "One score against another"), controls(labelled("Across", across), labelled("Up", up)), plot.node, absent);
}
