// The page of `stsjax mark`. Every text is set as text, and never as HTML.

const $ = (selector) => document.querySelector(selector);
const SPARE_KEYS = [..."qwertyuiopadghlv"]; // for the marks that are not one digit
const POLL_MS = 700;
const LOST = "The page has lost its server. Your marks are safe: start `stsjax mark` again, and open the address that it prints.";

const wanted = { question: 0, pinned: false, skipped: [], names: false }; // This goes with each request.
let shown = {}; // the server's last state
const isBusy = () => $("main").ariaBusy === "true";
const setBusy = (busy) => { $("main").ariaBusy = String(busy); };

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const plural = (count, thing) => `${count.toLocaleString("en")} ${thing}${count === 1 ? "" : "s"}`;
const rounded = (number) => String(Number(number.toFixed(2)));
const written = (...parts) => element("div", { className: "written", dir: "auto" }, ...parts);

function withKey(control, key) {
  control.dataset.key = key;
  control.setAttribute("aria-keyshortcuts", key);
  // A mark whose key is its own digit needs no reminder.
  if (control.textContent !== key) control.append(element("kbd", { ariaHidden: "true" }, key));
  return control;
}

function showError(message) {
  Object.assign($("#error"), { textContent: message, hidden: !message });
}

async function ask(path, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => null);
  if (!response || response.status === 403) throw new Error(LOST);
  const answer = await response.json().catch(() => ({ refused: "The server has failed. The terminal says why." }));
  if (!response.ok) throw Object.assign(new Error(answer.refused), { isRefusal: true });
  return answer;
}

// Sends one action at a time, so that a key pressed twice cannot mark an answer that was never shown.
async function act(kind, details = {}, confirmation = "") {
  if (isBusy()) return;
  setBusy(true);
  try {
    show(await ask(kind, { ...wanted, ...details }));
    if (confirmation) $("#saved").textContent = `${confirmation} Saved in ${$("#saved").dataset.file}.`;
  } catch (error) {
    if (error.isRefusal) await ask("next", wanted).then(show, () => {});
    showError(error.message);
  } finally {
    setBusy(false);
  }
}

function mark(points) {
  const kept = shown.offer.wordings.filter((_, at) => !$("#wordings").children[at].classList.contains("out"));
  const rows = kept.flatMap((wording) => wording.rows);
  const found = shown.question.keyPoints.length && points === ticked().points ? ticked().numbers : null;
  const details = { rows, points, found, check: shown.offer.isCheck, comment: $("#comment").value };
  act("mark", details, `Gave ${rounded(points)} to ${plural(rows.length, "answer")}.`);
}

function ticked() {
  const { keyPoints, low, high, step } = shown.question;
  const numbers = [...document.querySelectorAll("#points input")].flatMap((box, at) => (box.checked ? [at + 1] : []));
  const sum = numbers.reduce((total, number) => total + keyPoints[number - 1].points, 0);
  const gap = step ?? 0.01;
  return { numbers, points: Number(Math.min(low + gap * Math.round(sum / gap + 1e-9), high).toFixed(9)) };
}

function showMeter(state) {
  const { left, total, accepted, risk, questions } = state;
  Object.assign($("#bar"), { max: total || 1, value: total - left });
  const others = accepted ? `${plural(accepted, "other")} can be accepted` : "No mark of the model's is accepted yet";
  const rest = risk ? `${others} at a risk of ${risk}.` : "With --step, the model could take some off your hands.";
  const text = left ? `${plural(left, "answer")} left to read. ${rest}` : state.current ? `You can stop. ${accepted ? rest : ""}` : "Checking whether you can stop…";
  if ($("#left").textContent !== text) $("#left").textContent = text;
  $("#undo").disabled = !state.canUndo;
  questions.forEach(({ name, left }, at) => {
    const option = $("#questions").options[at] ?? $("#questions").appendChild(element("option"));
    option.textContent = `${left} left: ${/^\d+$/.test(name) ? `Question ${name}` : name}`;
  });
  $("#yourself").hidden = !questions[wanted.question]?.yourself;
}

function showQuestion({ number, text, references, rubric }) {
  $("#questions").selectedIndex = number;
  $("#text").textContent = text || shown.questions[number].name;
  $("#references ul").replaceChildren(...references.map((each) => element("li", {}, written(each))));
  $("#references").hidden = !references.length;
  $("#rubric p").textContent = rubric;
  $("#rubric").hidden = !rubric;
}

function showOffer({ isCheck, guess, reason, wordings }, { keyPoints, marks }) {
  const count = wordings.reduce((total, wording) => total + wording.rows.length, 0);
  $("#heading").textContent = isCheck ? "A random check" : wordings.length > 1 ? `${count} like answers` : plural(count, "answer");
  $("#hint").textContent = isCheck
    ? "Mark it on your own judgement. These checks show how far the model can be trusted."
    : [
        guess === null ? "" : `The model would give ${rounded(guess)}.`,
        reason && `Why to read it: ${reason}.`,
        wordings.length > 1 && "Differences are highlighted. Go to an answer with j and k, and take it out with x.",
      ].filter(Boolean).join(" ");
  $("#wordings").replaceChildren(...wordings.map((wording) => wordingItem(wording, wordings.length > 1)));
  $("#skip").hidden = isCheck;
  const rows = String(wordings[0].rows);
  if ($("#comment").dataset.rows !== rows) $("#comment").value = ""; // A refused mark keeps its comment.
  $("#comment").dataset.rows = rows;
  $("#other").value = "";
  $("#points").hidden = !keyPoints.length;
  $("#points div").replaceChildren(...keyPoints.map(keyPointItem));
  if (keyPoints.length) return showSum();
  const spare = [...SPARE_KEYS];
  $("#marks").replaceChildren(...marks.map((points) => {
    const button = element("button", { onclick: () => mark(points), className: points === guess ? "likely" : "" }, rounded(points));
    const key = /^\d$/.test(String(points)) ? String(points) : spare.shift();
    return key ? withKey(button, key) : button;
  }));
}

function wordingItem({ rows, parts, names }, canLeave) {
  const text = written(...parts.map(([part, differs]) => (differs ? element("mark", {}, part) : part)));
  const about = [rows.length > 1 && `${rows.length} students wrote this`, names.join(", ")].filter(Boolean).join(": ");
  const toggle = () => { button.textContent = item.classList.toggle("out") ? "Put back" : "Take out"; };
  const button = canLeave && element("button", { onclick: toggle }, "Take out");
  const item = element("li", {}, element("div", {}, text, about && element("small", {}, about)), button);
  return item;
}

function keyPointItem({ text, points }, at) {
  const box = element("input", { type: "checkbox", onchange: showSum });
  const label = element("label", {}, box, element("span", { dir: "auto" }, `${text} (${rounded(points)})`));
  const key = at < 9 ? String(at + 1) : SPARE_KEYS[at - 9];
  return key ? withKey(label, key) : label;
}

function showSum() {
  const { points } = ticked();
  const button = element("button", { onclick: () => mark(points), className: "likely" }, `Give ${rounded(points)}`);
  $("#marks").replaceChildren(withKey(button, "Enter"));
}

function markedItem({ rows, text, mark: points, comment, slip, names }) {
  const about = [rows.length > 1 && `${rows.length} students`, names.join(", "), comment].filter(Boolean).join(" · ");
  const warning = slip !== null && element("span", { className: "flag" }, `A slip? Nearly the same answer got ${rounded(slip)}.`);
  const button = element("button", { onclick: () => act("take_back", { rows }, "Took a mark back.") }, "Take back");
  const body = element("div", {}, written(text), about && element("small", { dir: "auto" }, about), warning);
  return element("li", {}, element("strong", {}, rounded(points)), body, button);
}

function show(state) {
  shown = state;
  showError(state.error && `${state.error} Your marks are safe. Mend that, and start \`stsjax mark\` again.`);
  $("#loading").hidden = state.ready || Boolean(state.error);
  $("#end").hidden = true;
  $("#meter").hidden = $("#tools").hidden = !state.ready;
  $("#work").hidden = !state.question;
  if (!state.ready) return;
  if (state.question) {
    wanted.pinned &&= state.question.number === wanted.question;
    wanted.question = state.question.number;
  }
  showMeter(state);
  if (!state.question) return;
  showQuestion(state.question);
  $("#offer").hidden = !state.offer;
  $("#done").hidden = Boolean(state.offer);
  $("#done").textContent = state.left
    ? "Nothing is left in this question. Choose another one."
    : "Nothing is left to read. Press Finish for the graded sheet, the gradebook's file and the feedback.";
  if (state.offer) showOffer(state.offer, state.question);
  $("#marked ul").replaceChildren(...state.marked.map(markedItem));
  if (state.marked[0] && state.marked[0].slip !== null) $("#marked").open = true;
  if (document.activeElement !== $("#questions")) $(state.offer ? "#heading" : "#done").focus({ preventScroll: true });
}

async function finish() {
  if (isBusy()) return;
  setBusy(true);
  const before = $("#left").textContent;
  $("#left").textContent = "Working out the final grades…";
  try {
    const { left, summary, notes, files } = await ask("finish", {});
    $("#unread").hidden = !left;
    $("#unread").textContent = `${plural(left, "answer")} that you have not read ${left === 1 ? "has" : "have"} the model's mark in these files, with no promise. Go back to read them.`;
    $("#files").replaceChildren(...files.map(({ name, title }) => element("li", {}, element("a", { href: `download/${name}` }, `${title}: ${name}`))));
    $("#summary").replaceChildren(...[...notes, ...summary].map((line) => element("p", {}, line)));
    $("#work").hidden = true;
    $("#end").hidden = false;
    $("#end h2").focus();
  } catch (error) {
    showError(error.message);
  } finally {
    $("#left").textContent = before;
    setBusy(false);
  }
}

// The answers on show stay put while the model catches up. Only the meter moves.
async function poll() {
  try {
    const state = await ask("meter");
    const isIdle = !shown.offer && $("#end").hidden && (state.ready !== shown.ready || state.left !== shown.left);
    if (isIdle || state.error !== shown.error) await act("next");
    else if (state.ready && !isBusy()) showMeter(state);
  } catch (error) {
    $("#loading").hidden = true;
    showError(error.message);
  }
  setTimeout(poll, POLL_MS);
}

function onKey(event) {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || target.matches("select")) return;
  if (target.matches("#comment, #other")) {
    const typed = $("#other").value.trim().replace(",", ".");
    if (key === "Enter" && target.id === "other" && typed) mark(Number(typed));
    else if (key === "Enter" || key === "Escape") $("#heading").focus();
    return;
  }
  if (event.repeat || (key === "Enter" && target.matches("button, a, summary"))) return;
  const leavers = [...document.querySelectorAll("#wordings button")];
  const at = leavers.indexOf(target);
  const visible = [...document.querySelectorAll("[data-key]")].filter((each) => each.checkVisibility());
  const others = $("#offer").checkVisibility() && {
    j: () => leavers[Math.min(at + 1, leavers.length - 1)]?.focus(),
    k: () => leavers[Math.max(at - 1, 0)]?.focus(),
    x: () => leavers[at]?.click(),
    c: () => $("#comment").focus(),
    "=": () => $("#other").focus(),
  };
  const control = visible.find((each) => each.dataset.key === key);
  if (!control && !others[key]) return;
  event.preventDefault();
  if (control) control.click();
  else others[key]();
  // Enter must next give the ticked mark, and not press the button that had the focus.
  if (control?.matches("#points label")) $("#heading").focus();
}

for (const control of document.querySelectorAll("[data-key]")) withKey(control, control.dataset.key);
$("#undo").onclick = () => act("undo", {}, "Undone.");
$("#finish").onclick = finish;
$("#back").onclick = () => act("next");
$("#skip").onclick = () => {
  wanted.skipped.push(...shown.offer.wordings.flatMap((wording) => wording.rows));
  act("next");
};
$("#names").onclick = () => {
  wanted.names = !wanted.names;
  $("#names").ariaPressed = String(wanted.names);
  act("next");
};
$("#questions").onchange = () => {
  Object.assign(wanted, { question: $("#questions").selectedIndex, pinned: true });
  act("next");
};
document.addEventListener("keydown", onKey);
poll();
