// Chart.js charts that follow the page's width and colours, on screen and in print.

const SERIES_COLOURS = 7;
const charts = [];

const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

/** No two slots look alike: when the colours run out, the line gains a dash and then dots. */
function look(slot) {
  const turn = Math.floor(slot / SERIES_COLOURS);
  const dots = Array.from({ length: turn - 1 }, () => [2, 3]).flat();
  return { series: `series-${slot % SERIES_COLOURS}`, dash: turn ? [8, 3, ...dots] : [] };
}

function swatch(slot) {
  const { series, dash } = look(slot);
  const picture = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  const line = picture.appendChild(document.createElementNS(picture.namespaceURI, "path"));
  picture.setAttribute("class", "swatch");
  picture.setAttribute("aria-hidden", true);
  line.setAttribute("d", "M0 5H34");
  Object.assign(line.style, { stroke: `var(--${series})`, strokeWidth: 3, strokeDasharray: dash.join(" ") });
  return picture;
}

function lineStyle(slot) {
  const { series, dash } = look(slot);
  const ink = colour(series);
  return { borderColor: ink, backgroundColor: ink, borderDash: dash, borderWidth: 2, showLine: true };
}

const axis = (text, more = {}) => ({ title: { display: true, text }, ...more });

/** `describe(width)` gives a Chart.js configuration, with the chart's `height` and its `name`. */
function chart(describe) {
  const node = element("div", { class: "chart" });
  let drawn = null;
  let drawnWidth = 0;
  function draw() {
    drawnWidth = node.clientWidth;
    if (!drawnWidth) return;
    Object.assign(Chart.defaults, { color: colour("soft"), borderColor: colour("rule") });
    Chart.defaults.font.family = "system-ui, sans-serif";
    const { height, name, tooltip, options, ...configuration } = describe(drawnWidth);
    const canvas = element("canvas", { width: drawnWidth, height, role: "img", "aria-label": name });
    drawn?.destroy();
    fill(node, canvas);
    drawn = new Chart(canvas, {
      ...configuration,
      options: {
        ...options,
        responsive: false,
        animation: false,
        devicePixelRatio: Math.max(2, devicePixelRatio),
        plugins: {
          legend: { display: false },
          tooltip: { displayColors: false, filter: (item) => tooltip(item), callbacks: { title: () => "", label: tooltip } },
        },
      },
    });
  }
  new ResizeObserver(() => {
    if (node.clientWidth !== drawnWidth) requestAnimationFrame(draw);
  }).observe(node);
  charts.push({ node, draw });
  return { node, draw };
}

/** Lines of at most `length` characters, since a canvas cuts off what does not fit. */
function wrapped(text, length) {
  return text.match(new RegExp(`\\S.{0,${length - 1}}(?=\\s|$)|\\S.{0,${length - 1}}`, "gu")) ?? [""];
}

function keepChartsCurrent() {
  const drawAll = () => charts.forEach(({ draw }) => draw());
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
  let closed = [];
  addEventListener("beforeprint", () => {
    closed = [...document.querySelectorAll("details:not([open])")];
    for (const each of closed) each.open = true;
    document.documentElement.classList.add("printing");
    drawAll();
  });
  addEventListener("afterprint", () => {
    for (const each of closed) each.open = false;
    document.documentElement.classList.remove("printing");
    drawAll();
  });
}
