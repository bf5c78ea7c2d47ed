// Fills in each board.

for (const board of JSON.parse(document.getElementById("boards").textContent)) {
  const article = document.getElementById(board.key);
  const part = (name) => article.querySelector(`[data-part=${name}]`);
  const chooser = new Chooser(board, board.chosen);
  const address = new Address(board.key, article.querySelectorAll("[data-at]"));
  article.querySelectorAll(".sortable").forEach(makeSortable);
  article.querySelectorAll(".scroll").forEach((node) => overflowHints.observe(node));
  makeFoldable(article, part("fold"));
  showIntervals(board, part("intervals"));
  showFrontier(board, part("frontier"));
  showComparison(board, part("compare"), address);
  showFindings(board, part("findings"), chooser);
  showSlices(board, part("slices"), chooser);
  showTraining(board, part("training"));
  // Now, and not at the next frame: an address scrolls to its place once the heights are settled.
  for (const { node, draw } of charts) if (article.contains(node) && !node.hasChildNodes()) draw();
  if (board.cases) showCases(board, part("cases"), address);
  address.follow();
}
keepChartsCurrent();
addEventListener("focusin", revealFocus);
