// The start screen, one study at a time, and the keys.

const part = (id) => document.getElementById(id);
const tell = (text) => fill(part("message"), text);
const held = new Map(); // each reader's work that the browser refused to keep, by its slot
let work = null;
let place = 0;
let isSaved = true;

const ratingsAt = (at) => work.studies[at + 1];
const cards = () => [...document.querySelectorAll(".report")];

/** A browser may refuse storage, or have none left. */
function withStorage(action) {
  try {
    return action();
  } catch {
    tell("This browser cannot keep your work. Press Save file before you reload or close the page.");
  }
}

function storedWork(key) {
  return held.get(key) ?? withStorage(() => localStorage.getItem(key) && parseWork(localStorage.getItem(key)));
}

function keep() {
  const key = slot(work.reader);
  held.set(key, work);
  isSaved = false;
  withStorage(() => {
    localStorage.setItem(key, JSON.stringify(work));
    held.delete(key);
  });
  showProgress();
}

function showProgress() {
  const finished = places(studies).map((at) => isFinished(ratingsAt(at)));
  const count = finished.filter(Boolean).length;
  fill(part("list"), finished.map((is, at) => element("option", {}, `Study ${at + 1}${is ? " ✓" : ""}`)));
  part("list").selectedIndex = place;
  const rest = count < studies.length ? `best here: ${bestOf(ratingsAt(place)) || "not chosen"}` : "now save the file";
  fill(part("progress"), `${work.reader}: ${count} of ${studies.length} finished · ${rest}`);
  Object.values(ratingsAt(place)).forEach((rating, at) => {
    const total = Object.values(rating.errors).reduce((sum, each) => sum + each, 0);
    fill(cards()[at].querySelector(".choice small"), isCounted(rating) ? `Errors: ${total}` : "Unrated");
  });
}

/** The work follows the boxes. One that holds no whole number from 0 to 99 is unrated. */
function readSheet() {
  tell("");
  Object.values(ratingsAt(place)).forEach((rating, at) => {
    cards()[at].querySelectorAll("[type=number]").forEach((box, kind) => {
      rating.errors[KINDS[kind]] = box.value !== "" && box.validity.valid ? box.valueAsNumber : null;
    });
    rating.best = cards()[at].querySelector("[type=checkbox]")?.checked ?? false;
  });
  keep();
}

function fillZeros(card) {
  const boxes = [...card.querySelectorAll("[type=number]")];
  if (!boxes.every((box) => box.reportValidity())) return false;
  for (const box of boxes) box.value ||= 0;
  readSheet();
  return true;
}

function reportCard([letter, text], _, all) {
  const { errors, best } = ratingsAt(place)[letter];
  const box = (kind) =>
    element("input", { type: "number", min: 0, max: 99, placeholder: "–", value: errors[kind], onfocus: ({ target }) => target.select() });
  const choice = element("label", {}, element("input", { type: "checkbox", checked: best ? "" : null }), " Best");
  const card = element(
    "section",
    { class: "report", "aria-label": `Report ${letter}`, tabindex: -1, oninput: readSheet },
    element("h2", {}, `Report ${letter}`),
    element("p", {}, text || small("(empty)")),
    element("div", { class: "counts" }, KINDS.map((kind) => labelled(kinds[kind], box(kind)))),
    element(
      "div",
      { class: "choice" },
      element("button", { onclick: () => fillZeros(card) }, "0 in the empty boxes"),
      all.length > 1 ? choice : null,
      small(""),
    ),
  );
  return card;
}

function pictures() {
  return studies[place].pictures.map((picture, view) =>
    element("img", { src: `data:image/jpeg;base64,${picture}`, alt: `View ${view + 1}`, onclick: () => zoom(part("zoom").open ? -1 : view) }),
  );
}

/** Fills the window with one view; with a view that the study lacks, goes back. */
function zoom(view) {
  const picture = pictures()[view];
  if (!picture) return part("zoom").close();
  fill(part("zoom"), picture);
  part("zoom").dataset.view = view;
  part("zoom").showModal();
}

function show(at) {
  place = at;
  const { reference, reports } = studies[place];
  fill(part("pictures"), pictures());
  fill(
    part("texts"),
    element("section", { class: "reference" }, element("h2", {}, "Reference"), element("p", {}, reference)),
    Object.entries(reports).map(reportCard),
  );
  part("pictures").scrollTop = part("texts").scrollTop = 0;
  showProgress();
  // For this tab alone: a reload goes on here, and the next person to open the page is asked who they are.
  withStorage(() => sessionStorage.setItem(PREFIX, JSON.stringify([work.reader, place])));
}

function go(at) {
  if (!studies[at]) return;
  show(at);
  cards()[0].querySelector("input").focus({ preventScroll: true });
}

function nextUnfinished(from) {
  const order = places(studies).map((step) => (from + step) % studies.length);
  return order.find((at) => !isFinished(ratingsAt(at))) ?? place;
}

/** Takes up a reader's work; with none, shows the start screen. */
function begin(chosen, at) {
  work = chosen;
  part("start").hidden = Boolean(work);
  for (const node of document.querySelectorAll(".rating")) node.hidden = !work;
  if (work) return go(at ?? nextUnfinished(0));
  withStorage(() => sessionStorage.removeItem(PREFIX));
  const keys = new Set([...(withStorage(() => Object.keys(localStorage)) ?? []), ...held.keys()]);
  const known = [...keys].filter((key) => key.startsWith(PREFIX)).sort().map(storedWork).filter(Boolean);
  fill(part("known"), known.map(({ reader }) => element("button", { onclick: () => beginAs(reader) }, `Go on as ${reader}`)));
  part("name").value = "";
  part("name").focus();
}

const beginAs = (reader, at) => begin(storedWork(slot(reader)) || blankWork(reader), at);

function save() {
  download(work);
  isSaved = true;
}

/** A file adds to its reader's work here, and replaces a rating only with consent. */
async function load() {
  const [file] = part("file").files;
  try {
    const loaded = parseWork(await file.text());
    const clashes = complete(loaded, storedWork(slot(loaded.reader)) || blankWork(loaded.reader));
    const question = `${file.name} and this browser differ in study ${clashes.join(", ")}. Replace those ratings with the file's?`;
    if (clashes.length && !confirm(question)) return tell(`${file.name} was not loaded.`);
    tell("");
    begin(loaded);
    keep();
  } catch (error) {
    tell(`${file.name} was not loaded: ${error instanceof SyntaxError ? "it is damaged, or not a file of ratings" : error.message}.`);
  } finally {
    part("file").value = "";
  }
}

/** Enter finishes a report, and goes to the next one, or to the next study if this is finished. */
function goOn(card) {
  if (!fillZeros(card)) return;
  const next = card.nextElementSibling ?? cards().find((_, at) => !isCounted(Object.values(ratingsAt(place))[at]));
  if (next) {
    next.querySelector("input").focus();
    next.scrollIntoView({ block: "nearest" });
  } else if (isFinished(ratingsAt(place))) go(place + 1);
  else tell("Which report is best? Press its letter, or T if all are equal.");
}

const tick = (at) => cards()[at].querySelector("[type=checkbox]")?.click();

function tickAll() {
  for (const box of document.querySelectorAll(".report [type=checkbox]")) box.checked = true;
  readSheet();
}

function onKey(event) {
  if (!work || event.ctrlKey || event.metaKey || event.altKey) return;
  const card = event.target.closest(".report");
  const actions = part("zoom").open
    ? { z: () => zoom(Number(part("zoom").dataset.view) + 1) }
    : {
        enter: card && !event.target.matches("button") && (() => event.repeat || goOn(card)),
        ...Object.fromEntries(Object.keys(ratingsAt(place)).map((letter, at) => [letter.toLowerCase(), () => tick(at)])),
        t: tickAll,
        n: () => go(place + 1),
        p: () => go(place - 1),
        u: () => go(nextUnfinished(place + 1)),
        z: () => zoom(0),
        s: save,
      };
  const action = actions[event.key.toLowerCase()];
  if (!action) return;
  event.preventDefault();
  action();
}

part("begin").onsubmit = (event) => {
  event.preventDefault();
  beginAs(part("name").value);
};
part("previous").onclick = () => go(place - 1);
part("next").onclick = () => go(place + 1);
part("list").onchange = () => show(part("list").selectedIndex);
part("save").onclick = save;
part("leave").onclick = () => begin(null);
part("load").onclick = () => part("file").click();
part("file").onchange = load;
addEventListener("keydown", onKey);
// Another tab of the same reader: without this, each would overwrite the other's work.
addEventListener("storage", ({ key, newValue }) => newValue && work && key === slot(work.reader) && beginAs(work.reader, place));
addEventListener("beforeunload", (event) => held.size && !isSaved && event.preventDefault());

const resumed = withStorage(() => JSON.parse(sessionStorage.getItem(PREFIX)));
if (resumed) beginAs(...resumed);
else begin(null);
