// Whatever a user, a memory or a glossary wrote reaches the page through textContent or value alone.

const SEGMENTS_AT_ONCE = 100;
const CLOSE_MATCH = 75;

const byId = (id) => document.getElementById(id);
const currentPair = () => pairs[byId("pair").selectedIndex];

let key = "";
let pairs = [];
let lastFile = null;
let cards = []; // each segment's element is made once, so that filtering keeps what was typed into it
let shownCount = 0;
const latest = new Map(); // for each status line, the call that may still write to it

async function call(route, fields, signal) {
  const values = { ...fields, api_key: key };
  let body = JSON.stringify(values);
  if (fields.file) {
    body = new FormData();
    for (const [name, value] of Object.entries(values)) body.append(name, value);
  }
  const headers = fields.file ? {} : { "Content-Type": "application/json" };
  const response = await fetch(`api/${route}`, { method: "POST", headers, body, signal }).catch(() => {
    throw new Error("The server does not answer.");
  });
  const reply = await response.json();
  if (!response.ok) throw Object.assign(new Error(reply.error), { status: response.status });
  return reply;
}

// Does some work in place of the last that used the same status line, and shows its message or its error there.
async function report(line, waiting, work) {
  latest.get(line)?.abort();
  const control = new AbortController();
  latest.set(line, control);
  line.classList.remove("error");
  line.textContent = waiting;
  try {
    line.textContent = await work(control.signal);
  } catch (error) {
    if (control.signal.aborted) return;
    line.classList.add("error");
    line.textContent = error.message;
  }
}

function fromTemplate(id, texts) {
  const element = byId(id).content.firstElementChild.cloneNode(true);
  for (const [name, text] of Object.entries(texts)) element.querySelector(`.${name}`).textContent = text;
  return element;
}

function item(text, className = "") {
  return Object.assign(document.createElement("li"), { textContent: text, className });
}

function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    action();
  });
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
}

function usage({ context, plural }) {
  return [context, plural && `plural: ${plural}`].filter(Boolean).join(" · ");
}

function matchElement({ match, source, target }) {
  const element = fromTemplate("match", { percent: `${match}%`, source, target });
  element.querySelector(".percent").classList.toggle("close", match >= CLOSE_MATCH);
  return element;
}

function termElement({ source, target, placed }) {
  const text = target ? `${source} → ${target}` : source;
  return placed ? item(text) : item(`${text} (not followed)`, "missing");
}

function segmentElement(segment, pair) {
  const { source, context, plural } = segment;
  const element = fromTemplate("segment", { source, context: usage(segment) });
  const part = (selector) => element.querySelector(selector);
  const editor = Object.assign(part("textarea"), { value: segment.text, lang: pair.tgt });
  element.classList.toggle("flagged", segment.warnings.length > 0);
  part(".warnings").replaceChildren(...segment.warnings.map((text) => item(text)));
  part(".notes").replaceChildren(...segment.notes.map((text) => item(text)));
  part(".terms").replaceChildren(...segment.terms.map(termElement));
  part(".matches").replaceChildren(...segment.matches.map(matchElement));
  part("button").hidden = !pair.learns;
  editor.addEventListener("input", () => (part("[role=status]").textContent = ""));
  onSubmit(part("form"), () =>
    report(part("[role=status]"), "Saving…", async () => {
      await call("correct", { ...pair, source, context, plural, target: editor.value });
      search();
      return "Saved to the memory.";
    }),
  );
  return element;
}

function showSegments(count) {
  const wanted = cards.filter(({ segment }) => !byId("filter").checked || segment.warnings.length);
  shownCount = count;
  byId("segments").replaceChildren(
    ...wanted.slice(0, count).map((card) => (card.element ??= segmentElement(card.segment, card.pair))),
  );
  byId("more").hidden = wanted.length <= count;
}

function showResult({ segments, warnings }, pair) {
  const flagged = segments.filter((segment) => segment.warnings.length).length;
  cards = segments.map((segment) => ({ segment, pair }));
  byId("filter").checked = false;
  byId("filter-label").hidden = flagged === 0 || segments.length < 4;
  byId("file-result").hidden = true;
  byId("file-warnings").replaceChildren(...warnings.map((text) => item(text)));
  showSegments(SEGMENTS_AT_ONCE);
  return `Segments: ${segments.length}. To check: ${flagged}.`;
}

function translateText() {
  const pair = currentPair();
  report(byId("status"), "Translating…", async (signal) =>
    showResult(await call("translate", { ...pair, text: byId("source").value }, signal), pair),
  );
}

function translateFile(file) {
  const pair = currentPair();
  if (!file || !pair) return;
  report(byId("status"), `Translating ${file.name}…`, async (signal) => {
    const reply = await call("document", { ...pair, file }, signal);
    const summary = showResult(reply, pair);
    const link = byId("download");
    const bytes = Uint8Array.from(atob(reply.data), (character) => character.charCodeAt(0));
    URL.revokeObjectURL(link.href);
    link.href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
    link.download = file.name.replace(/(\.[^.]*)?$/, (suffix) => `.${pair.tgt}${suffix}`);
    link.textContent = `Download ${link.download}`;
    lastFile = file;
    byId("file-result").hidden = false;
    byId("again").hidden = !pair.learns;
    return summary;
  });
}

function entryElement(entry, pair) {
  const { id, source, target, removable } = entry;
  const element = fromTemplate("entry", { source, target, context: usage(entry) });
  const button = Object.assign(element.querySelector("button"), { hidden: !removable });
  button.setAttribute("aria-label", `Delete: ${source}`);
  button.addEventListener("click", () => {
    if (!confirm(`Delete this entry for good?\n\n${source}\n${target}`)) return;
    report(byId("memory-status"), "Deleting…", async () => {
      await call("delete", { ...pair, id, source, target });
      (element.nextElementSibling?.querySelector("button:not([hidden])") ?? byId("query")).focus();
      element.remove();
      return "Deleted.";
    });
  });
  return element;
}

function search() {
  const pair = currentPair();
  report(byId("memory-status"), "Searching…", async (signal) => {
    const { entries, has_more } = await call("search", { ...pair, text: byId("query").value }, signal);
    byId("entries").replaceChildren(...entries.map((entry) => entryElement(entry, pair)));
    const count = has_more ? `The newest ${entries.length} entries.` : `Entries: ${entries.length}.`;
    return pair.learns ? count : `${count} Corrections cannot be saved, since the first memory is not a store.`;
  });
}

function open() {
  report(byId("key-status"), "", async () => {
    key = byId("key").value.trim();
    try {
      pairs = await call("pairs", {});
    } catch (error) {
      byId("key-form").hidden = false;
      byId("key").focus();
      if (error.status === 403 && !key) return "";
      throw error;
    }
    byId("pair").replaceChildren(...pairs.map((pair) => new Option(pair.name)));
    byId("key-form").hidden = true;
    byId("pair-label").hidden = document.querySelector("main").hidden = false;
    byId("source").focus();
    search();
    return "";
  });
}

onSubmit(byId("key-form"), open);
onSubmit(byId("translate-form"), translateText);
onSubmit(byId("search-form"), search);
byId("pair").addEventListener("change", search);
byId("filter").addEventListener("change", () => showSegments(SEGMENTS_AT_ONCE));
byId("more").addEventListener("click", () => {
  const firstNew = shownCount;
  showSegments(shownCount + SEGMENTS_AT_ONCE);
  byId("segments").children[firstNew].querySelector("textarea").focus();
});
byId("again").addEventListener("click", () => translateFile(lastFile));
byId("choose").addEventListener("click", () => byId("file").click());
byId("file").addEventListener("change", ({ target }) => {
  translateFile(target.files[0]);
  target.value = ""; // so that the same file can be chosen again
});
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dragging", name === "dragover");
    if (name === "drop") translateFile(event.dataTransfer.files[0]);
  });
}
open();
