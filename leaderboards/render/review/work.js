// A reader's work, as it is kept in the browser and saved in a file. An unrated count is null.

const { review, kinds, studies } = JSON.parse(document.getElementById("data").textContent);
const KINDS = Object.keys(kinds);
const PREFIX = `review:${review}:`;

const tidy = (name) => name.trim().replace(/\s+/g, " ");
const slot = (name) => PREFIX + tidy(name).toLowerCase();
const mapValues = (object, change) => Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
const isCounted = ({ errors }) => KINDS.every((kind) => errors[kind] !== null);
const bestOf = (ratings) => Object.keys(ratings).filter((letter) => ratings[letter].best).join();
const isObject = (value) => value?.constructor === Object;

function isFinished(ratings) {
  const all = Object.values(ratings);
  return all.every(isCounted) && (all.length === 1 || bestOf(ratings) !== "");
}

function blankWork(reader) {
  const unrated = () => ({ errors: mapValues(kinds, () => null), best: false });
  const sheets = studies.map(({ reports }, place) => [place + 1, mapValues(reports, unrated)]);
  return { review, reader: tidy(reader), studies: Object.fromEntries(sheets) };
}

/** Throws, unless the text is work on this review. What it lacks is unrated. */
function parseWork(text) {
  const file = JSON.parse(text);
  const need = (holds, fault = "it is not as this page saves it") => {
    if (!holds) throw new Error(fault);
  };
  need(typeof file?.reader === "string" && tidy(file.reader) && isObject(file.studies));
  need(file.review === review, "it is from another review");
  const work = blankWork(file.reader);
  for (const [number, ratings] of Object.entries(file.studies)) {
    need(Object.hasOwn(work.studies, number) && isObject(ratings));
    for (const [letter, rating] of Object.entries(ratings)) {
      need(Object.hasOwn(work.studies[number], letter) && isObject(rating?.errors) && typeof rating.best === "boolean");
      work.studies[number][letter].best = rating.best;
      for (const [kind, count] of Object.entries(rating.errors)) {
        const isCount = count === null || (Number.isInteger(count) && count >= 0 && count <= 99);
        need(KINDS.includes(kind) && isCount, `study ${number} has a count that is not one`);
        work.studies[number][letter].errors[kind] = count;
      }
    }
  }
  return work;
}

/** Fills what `work` leaves unrated from `other`, and returns the studies where they disagree. */
function complete(work, other) {
  const clashes = new Set();
  for (const [number, ratings] of Object.entries(work.studies)) {
    const theirs = other.studies[number];
    const [ourBest, theirBest] = [bestOf(ratings), bestOf(theirs)];
    if (ourBest && theirBest && ourBest !== theirBest) clashes.add(number);
    for (const [letter, rating] of Object.entries(ratings)) {
      if (!ourBest) rating.best = theirs[letter].best;
      for (const [kind, count] of Object.entries(theirs[letter].errors)) {
        rating.errors[kind] ??= count;
        if (count !== null && count !== rating.errors[kind]) clashes.add(number);
      }
    }
  }
  return [...clashes];
}

function download(work) {
  const name = work.reader.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 40);
  const href = URL.createObjectURL(new Blob([JSON.stringify(work, null, 1)], { type: "application/json" }));
  element("a", { href, download: `ratings-${name}-${review.slice(0, 6)}.json` }).click();
}
