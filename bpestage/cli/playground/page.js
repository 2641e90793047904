// The playground's page. The only HTML that it inserts is the server's, in which all text is escaped.

import { keepLineEnds, unboxed } from "./line_ends.js";

const MOST_BYTES = 1 << 20;
const FIRST_TOKENS = 1000; // A browser is slow to draw more after each key. All are still counted.
const PAUSE_MS = 60; // Keys that come sooner than this share one update.
const [text, search, special, showsIds, fault, found, dock, more] = "text search special ids fault found dock more"
  .split(" ")
  .map((id) => document.getElementById(id));

let run = null; // The server's name for its run. A restart may bring other tokenizers.
let columns = [];
let most = FIRST_TOKENS;
const faults = new Map(); // By question, so that one question's answer hides no other's fault.

function setFault(question, message) {
  message ? faults.set(question, message) : faults.delete(question);
  fault.textContent = [...new Set(faults.values())].join(" ");
  fault.hidden = !faults.size;
}

// Returns the server's answer, or null after a fault or a restart.
async function ask(question, numbers = {}, body = new Blob()) {
  try {
    if (body.size > MOST_BYTES) throw new Error("The limit for a text is 1 MiB.");
    const query = new URLSearchParams({ special: +special.checked, ...numbers });
    const response = await fetch(`${question}?${query}`, { method: "POST", body }).catch(() => {
      throw new Error("The playground has stopped. Start it again, and open its address.");
    });
    const isRestarted = response.headers.get("Playground-Run") !== run;
    run = response.headers.get("Playground-Run");
    if (isRestarted && question !== "tokenizers") {
      start();
      return null;
    }
    if (!response.ok) throw new Error(await response.text());
    setFault(question, "");
    return await response.json();
  } catch (error) {
    setFault(question, error.message);
    return null;
  }
}

// Runs one update at a time. If the input changes meanwhile, its answer is dropped for a new one.
function serially(question, show) {
  let [isRunning, isDue] = [false, false];
  return async () => {
    isDue = true;
    if (isRunning) return;
    isRunning = true;
    while (isDue) {
      await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
      isDue = false;
      const answers = await question();
      if (!isDue) show(answers);
    }
    isRunning = false;
  };
}

const body = () => new Blob([unboxed(text.value)]);
const counted = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// While you type at the end of a long text its first tokens stay the same, and need no new layout.
function setHtml(box, html) {
  if (box.html !== html) box.innerHTML = box.html = html;
}

function showTokens(answers) {
  const bytes = body().size;
  const whole = (answers ?? []).filter((answer) => !answer.loss);
  const fewest = Math.min(...whole.map((answer) => answer.count));
  columns.forEach((column, i) => {
    const { count, ids, tokens, loss } = answers?.[i] ?? { count: 0, ids: [], tokens: "", loss: "" };
    const line = column.querySelector(".count");
    const rate = count ? `, ${(bytes / count).toFixed(2)} bytes per token` : "";
    const noun = ` token${count === 1 ? "" : "s"}${rate}`;
    line.replaceChildren(...(answers && bytes ? [element("b", "", count.toLocaleString("en")), noun] : []));
    line.classList.toggle("fewest", columns.length > 1 && bytes > 0 && count === fewest && !loss);
    setHtml(column.querySelector(".loss"), loss);
    setHtml(column.querySelector(".tokens"), tokens);
    setHtml(column.querySelector(".ids"), ids.map((id, n) => `<span class="token c${n % 5}">${id}</span>`).join(" "));
    column.querySelector(".rest").textContent = count > ids.length ? `… and ${counted(count - ids.length, "more token")}` : "";
    column.querySelector(".copy").hidden = !count;
  });
  more.hidden = !answers?.some(({ count, ids }) => count > ids.length);
  document.querySelector("main").ariaBusy = false;
}

function showMatches(answers) {
  const rows = (answers ?? []).map(({ count, tokens }, number) => {
    const list = Object.assign(element("div", "matches"), { innerHTML: tokens, tabIndex: count ? 0 : -1 });
    const shown = count > list.children.length ? `; these are the ${list.children.length} shortest` : "";
    const name = element("b", "", columns[number].querySelector(".name").textContent);
    letChoose(list, (_, token) => explain(number, { id: token.dataset.id }));
    return element("div", "", element("p", "note", name, ` has ${counted(count, "such token")}${shown}.`), list);
  });
  found.replaceChildren(...rows);
}

let latest = 0; // The number of the last explanation that was asked for.

async function explain(column, which) {
  const own = ++latest;
  const html = await ask("explain", { column, ...which }, "place" in which ? body() : new Blob());
  if (own !== latest || html === null) return;
  dock.querySelector("h2").textContent = columns[column].querySelector(".name").textContent;
  dock.querySelector("div").innerHTML = html;
  dock.querySelector("div").onclick = ({ target }) => {
    const token = target.closest(".token");
    if (token) explain(column, { id: token.dataset.id });
  };
  dock.hidden = false;
  dock.scrollTop = 0;
  dock.querySelector(".own")?.scrollIntoView({ block: "nearest" });
  document.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
}

function closeDock() {
  [dock.hidden, latest] = [true, latest + 1];
  for (const token of document.querySelectorAll(".chosen")) token.classList.remove("chosen");
}

// A box of tokens is one tab stop. A click or the arrow keys choose a token in it.
function letChoose(box, onChoice) {
  const tokens = () => [...box.querySelectorAll(".token")];
  function choose(place) {
    const token = tokens()[place];
    if (!token) return;
    for (const other of document.querySelectorAll(".chosen")) other.classList.remove("chosen");
    token.classList.add("chosen");
    onChoice(place, token);
  }
  box.addEventListener("click", ({ target, clientX }) => {
    const cut = target.closest(".cut");
    if (!cut) return choose(tokens().indexOf(target.closest(".token")));
    const { left, width } = cut.getBoundingClientRect(); // Each stripe stands for a token.
    const share = cut.matches(".leftward") ? 1 - (clientX - left) / width : (clientX - left) / width;
    const stripe = Math.min(Math.max(Math.floor(share * cut.dataset.tokens), 0), cut.dataset.tokens - 1);
    choose(tokens().indexOf(cut.previousElementSibling) + stripe);
  });
  box.addEventListener("keydown", (event) => {
    const at = tokens().indexOf(box.querySelector(".chosen"));
    const places = { ArrowRight: at + 1, ArrowLeft: at - 1, Enter: Math.max(at, 0), Home: 0, End: tokens().length - 1 };
    if (!(event.key in places)) return;
    event.preventDefault();
    choose(places[event.key]);
  });
}

function newColumn({ name, facts }, number) {
  const column = document.getElementById("column").content.firstElementChild.cloneNode(true);
  column.querySelector(".name").textContent = name;
  column.querySelector(".facts").textContent = facts;
  for (const box of column.querySelectorAll(".tokens, .ids")) letChoose(box, (place) => explain(number, { place }));
  column.querySelector(".copy").addEventListener("click", async ({ target }) => {
    const ids = await ask("ids", { column: number }, body());
    if (!ids) return;
    await navigator.clipboard.writeText(`[${ids.join(", ")}]`);
    target.textContent = "Copied";
    setTimeout(() => (target.textContent = "Copy IDs"), 1500);
  });
  return column;
}

const encode = serially(() => ask("encode", { most }, body()), showTokens);
const find = serially(() => (search.value ? ask("search", {}, new Blob([search.value])) : setFault("search", "")), showMatches);

function update() {
  closeDock();
  if (!text.value) showTokens(null);
  document.querySelector("main").ariaBusy = true;
  encode();
}

async function start() {
  faults.clear();
  columns = ((await ask("tokenizers")) ?? []).map(newColumn);
  document.querySelector("main").replaceChildren(...columns);
  update();
  find();
}

const showIds = () => document.body.classList.toggle("with-ids", showsIds.checked);

keepLineEnds(text);
text.addEventListener("input", () => {
  most = FIRST_TOKENS;
  update();
});
more.addEventListener("click", () => {
  most *= 4;
  update();
});
special.addEventListener("input", update);
search.addEventListener("input", find);
showsIds.addEventListener("input", showIds);
dock.querySelector("button").addEventListener("click", closeDock);
document.addEventListener("keydown", ({ key }) => key === "Escape" && closeDock());
showIds();
start();
