// The playground's page. Text reaches the document only as text nodes, and never as HTML.

const MOST_BYTES = 1 << 20;
const [text, search, special, ids, fault] = ["text", "search", "special", "ids", "fault"].map(
  (id) => document.getElementById(id),
);

async function ask(path, body) {
  try {
    if (body?.size > MOST_BYTES) throw new Error("The limit for a text is 1 MiB.");
    const response = await fetch(path, body && { method: "POST", body }).catch(() => {
      throw new Error("The playground has stopped. Start it again, and open its new address.");
    });
    if (!response.ok) throw new Error(await response.text());
    fault.hidden = true;
    return await response.json();
  } catch (error) {
    [fault.textContent, fault.hidden] = [error.message, false];
    return null;
  }
}

// Runs one update at a time. If the input changes meanwhile, one more update follows.
function serially(update) {
  let [isRunning, isDue] = [false, false];
  return async () => {
    isDue = true;
    if (isRunning) return;
    isRunning = true;
    while (isDue) {
      isDue = false;
      await update();
    }
    isRunning = false;
  };
}

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

function counted(n, noun) {
  return `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
}

// Invisible characters are shown as escapes. A line break keeps its effect and gets a sign.
function visible(spelling) {
  const escape = (found) => `\\u{${found.codePointAt(0).toString(16)}}`;
  return spelling.replace(/(?![\t\n\r])[\p{Cc}\p{Cf}]/gu, escape).replaceAll("\n", "↵\n");
}

function token([id, spelling]) {
  const made = element("span", "token", visible(spelling));
  made.dataset.id = id;
  return Object.assign(made, { title: `ID ${id}`, tabIndex: 0, role: "button" });
}

function showTokens(column, answer, bytes, fewest) {
  const [count, tokens] = [column.querySelector(".count"), column.querySelector(".tokens")];
  const rate = answer.count ? `, ${(bytes / answer.count).toFixed(2)} bytes per token` : "";
  const noun = answer.count === 1 ? "token" : "tokens";
  count.replaceChildren(element("b", "", answer.count.toLocaleString("en")), ` ${noun}${rate}`);
  count.classList.toggle("fewest", answer.count === fewest);
  const rest = answer.count - answer.tokens.length;
  const note = rest ? [element("p", "note", `… and ${counted(rest, "more token")}`)] : [];
  tokens.replaceChildren(...answer.tokens.map(token), ...note);
}

function showMatches(column, { count, tokens }) {
  const shown = count > tokens.length ? `; the first ${tokens.length} are shown` : "";
  const note = element("p", "note", `The search found ${counted(count, "token")}${shown}.`);
  column.querySelector(".matches").replaceChildren(note, ...tokens.map(token));
}

function showMerges(column, { token: chosen, kind, merges }) {
  const row = (tag, ...cells) => element("tr", "", ...cells.map((cell) => element(tag, "", ...cell)));
  const rows = merges.map(({ rank, count, tokens: [left, right, made] }) =>
    row(
      "td",
      [String(rank)],
      [token(left), " + ", token(right), " → ", token(made)],
      [count ? count.toLocaleString("en") : "-"],
    ),
  );
  const origin = rows.length ? `made by ${counted(rows.length, "merge")}` : "which is not made by merges";
  const heading = element("p", "", token(chosen), ` is ID ${chosen[0]} (${kind}), ${origin}.`);
  const table = element("table", "", row("th", ["Rank"], ["Merge"], ["Count"]), ...rows);
  column.querySelector(".merges").replaceChildren(heading, ...(rows.length ? [table] : []));
}

function addColumn({ name, size, split }, number) {
  const column = document.getElementById("column").content.firstElementChild.cloneNode(true);
  column.querySelector(".name").textContent = name;
  column.querySelector(".facts").textContent = `${counted(size, "ID")}, split by ${split}`;
  const explain = async ({ target }) => {
    const answer = target.matches(".token") && (await ask(`explain/${number}/${target.dataset.id}`));
    if (!answer) return;
    column.querySelector(".chosen")?.classList.remove("chosen");
    target.classList.add("chosen");
    showMerges(column, answer);
  };
  column.addEventListener("click", explain);
  column.addEventListener("keydown", (event) => event.key === "Enter" && explain(event));
  return document.querySelector("main").appendChild(column);
}

const columns = ((await ask("tokenizers")) ?? []).map(addColumn);

const encode = serially(async () => {
  const body = new Blob([text.value]);
  const answers = await ask(special.checked ? "encode/special" : "encode", body);
  const fewest = Math.min(...(answers ?? []).map((answer) => answer.count));
  // After a fault, the tokens of an earlier text must not stay on show.
  columns.forEach((column, i) =>
    showTokens(column, answers?.[i] ?? { count: 0, tokens: [] }, body.size, fewest),
  );
});

const find = serially(async () => {
  const answers = search.value && (await ask("search", new Blob([search.value])));
  columns.forEach((column, i) => {
    column.querySelector(".matches").hidden = !answers;
    if (answers) showMatches(column, answers[i]);
  });
});

const showIds = () => document.body.classList.toggle("with-ids", ids.checked);

for (const [input, update] of [[text, encode], [special, encode], [search, find], [ids, showIds]]) {
  input.addEventListener("input", update);
  update();
}
