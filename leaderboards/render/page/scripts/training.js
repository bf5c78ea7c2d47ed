// How did training go?

function showTraining(board, part) {
  const titles = [...new Set(board.rows.flatMap((row) => row.histories.flatMap(({ curves }) => Object.keys(curves))))];
  if (!titles.length) return fill(part, empty("No row of this ranking has training curves."));
  // Rows that only decode differently share one training, and would hide each other.
  const trainings = board.rows.map((row) => JSON.stringify(row.histories));
  const trained = places(trainings).filter((place) => trainings[place] !== "[]" && trainings.indexOf(trainings[place]) === place);
  const chooser = new Chooser(board, trained.slice(0, 4));
  const curve = menu(titles, 0, update);
  const legend = element("div");
  const title = () => titles[curve.selectedIndex];
  const seeds = (row) => row.histories.filter(({ curves }) => curves[title()]);
  const plot = chart(() => ({
    name: `${title()} by epoch`,
    height: 320,
    type: "scatter",
    data: {
      datasets: chooser.rows.flatMap((row) =>
        seeds(row).map(({ curves, chosen }) => ({
          ...lineStyle(row.slot),
          label: row.label,
          data: curves[title()].map((y, epoch) => ({ x: epoch + 1, y })).filter(({ y }) => y !== null),
          borderWidth: 1.5,
          pointRadius: ({ raw }) => (raw?.x === chosen ? 6 : 2),
          clip: 8,
        })),
      ),
    },
    options: { scales: { x: axis("Epoch", { ticks: { precision: 0 } }), y: axis(title()) } },
    tooltip: ({ dataset, raw }) => `${dataset.label}, epoch ${raw.x}: ${raw.y}`,
  }));

  function epochs(row) {
    const chosen = row.histories.map((history) => history.chosen).filter(Boolean);
    return chosen.length ? small(` epoch ${chosen.join(", ")}`) : null;
  }

  function update() {
    const drawn = chooser.rows.filter((row) => seeds(row).length);
    const lacking = chooser.rows.filter((row) => !seeds(row).length).map((row) => row.label);
    fill(
      legend,
      element("div", { class: "legend" }, drawn.map((row) => element("span", {}, swatch(row.slot), row.label, epochs(row)))),
      notes("Each seed has a line, with a large dot at the epoch whose weights wrote the reports.", lacking.length && `No such curve: ${lacking.join("; ")}.`),
    );
    plot.draw();
  }

  fill(part, chooser.control(), element("div", { class: "narrow" }, controls(labelled("Curve", curve)), plot.node, legend));
  chooser.watch(update);
}
