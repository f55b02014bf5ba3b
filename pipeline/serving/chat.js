const $ = (selector) => document.querySelector(selector);
const LONGEST = 10000, READ_WHOLE = 100, TURNS = 199, PATIENCE = 30; // characters; words; turns; seconds
const BLANK = /\{([\p{L}\p{N}_]+)\}/gu;
const SOURCES = { approved: "approved answer", past: "from a past reply", generated: "written by a model: read it" };
const fresh = () => ({ turns: [], answer: null, picked: 0, values: {}, draft: "", facts: "" });

// A conversation outlives a reload. The key lasts only as long as its tab.
let state = { ...fresh(), ...JSON.parse(localStorage.protoedit ?? "{}") };
let model = {}, busy = null, failure = null;
const save = () => { localStorage.protoedit = JSON.stringify(state); };
const isAgentsTurn = () => state.turns.at(-1)?.who === "customer";
const suggestions = () => (state.answer ? [state.answer, ...state.answer.alternatives] : []).filter((each) => each.reply);
const spoken = (name) => name.replaceAll("_", " ");
const maker = (reply) => reply.system + (state.answer.version ? `, version ${state.answer.version}` : "");

// Strings become text nodes, so nothing that anyone said is ever read as markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}
const small = (text) => text && element("small", {}, text);

async function call(route, body, signal) {
  const headers = $("#key").value ? { Authorization: `Bearer ${$("#key").value.trim()}` } : {};
  const patience = AbortSignal.timeout(PATIENCE * 1000);
  let response, answer;
  try {
    const request = { method: body ? "POST" : "GET", body: JSON.stringify(body), headers };
    response = await fetch(route, { ...request, signal: AbortSignal.any([patience, signal].filter(Boolean)) });
    answer = await response.json();
  } catch {
    throw new Error(patience.aborted ? `The server did not answer in ${PATIENCE} seconds.` : "The server cannot be reached.");
  }
  if (response.status === 401) {
    showSettings(true);
    throw new Error("The server needs its key. Enter it above.");
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

// One thing at a time. If it fails, nothing is lost, and it can be tried again.
async function attempt(doing, work) {
  busy?.abort();
  const own = (busy = Object.assign(new AbortController(), { doing }));
  failure = null;
  show();
  try {
    await work(own.signal);
  } catch (error) {
    if (busy === own) failure = { message: error.message, retry: () => attempt(doing, work) };
  }
  if (busy === own) {
    busy = null;
    show();
    $("#text").focus();
  }
}

function facts() {
  const lines = state.facts.split("\n").filter((line) => line.trim());
  return Object.fromEntries(lines.map((line) => {
    const [, name, value] = line.match(/^\s*(.+?)\s*[=:：]\s*(.*)$/) ?? [];
    if (!name) throw new Error(`The fact “${line}” has no value. Write it as in order_number = 4471.`);
    return [name, value];
  }));
}

// The server reads turns as alternating, so a customer's unanswered messages are one.
function conversation() {
  const turns = [];
  state.turns.forEach(({ who, text }, at) => {
    turns.push(who === state.turns[at - 1]?.who ? `${turns.pop()}\n${text}` : text);
  });
  return turns.slice(-TURNS).map((text) => [...text].slice(-LONGEST).join("").toWellFormed());
}

const suggest = () => attempt("Looking for replies…", async (signal) => {
  const history = conversation(), context = history.pop();
  const asked = { context, history, top: 3, facts: facts(), system: $("#system").value || undefined };
  const answer = await call("reply", asked, signal);
  const isUntouched = !state.draft || state.draft === suggestions()[state.picked]?.reply;
  state.answer = answer;
  pick(0, isUntouched);
  showModel();
});

function pick(place, replacesDraft = true) {
  state.picked = place;
  if (replacesDraft) state.draft = suggestions()[place]?.reply ?? "";
}

const filled = () => state.draft.replace(BLANK, (blank, name) => (Object.hasOwn(state.values, name) && state.values[name].trim()) || blank);

function send(sent) {
  attempt("Sending…", async (signal) => {
    const from = suggestions()[state.picked], notes = [];
    if (state.answer && model.takes_feedback !== false) {
      try {
        const { outcome } = await call("feedback", { id: state.answer.id, sent }, signal);
        notes.push({ as_is: "sent as suggested", edited: "edited" }[outcome]);
      } catch (error) {
        if (error.status !== 404) throw error;
        notes.push("not kept as feedback, since the server no longer has this conversation");
      }
    }
    if (sent) state.turns.push({ who: "agent", text: sent, note: [from && maker(from), ...notes].filter(Boolean).join(" · ") });
    Object.assign(state, { answer: null, draft: "", values: {}, skipped: sent ? 0 : state.turns.length });
  });
}

function usedOf(text) {
  const cut = [...text].length > LONGEST ? `Only its last ${LONGEST.toLocaleString("en")} characters were sent. ` : "";
  const words = text.match(/\p{Script=Han}|[^\s\p{Script=Han}]+/gu)?.length ?? 0;
  return cut + (words > READ_WHOLE ? `It is long, so it was matched by about its first and last ${READ_WHOLE / 2} words.` : "");
}

function explanation(reply) {
  const tags = { kept: "span", deleted: "del", inserted: "ins" }, isApproved = reply.source === "approved";
  const isEdited = reply.edit.some((piece) => piece.change !== "kept");
  const answered = isApproved ? "has this approved answer" : "got this reply";
  return element("details", {}, element("summary", {}, "Why this reply?"),
    small(isApproved ? "This question" : "This past message"),
    element("p", {}, reply.prototype.context),
    small(isEdited ? `${answered}. What is struck out was replaced by what is underlined` : `${answered}, which is unchanged`),
    element("p", {}, ...reply.edit.map((piece) => element(tags[piece.change], {}, piece.text))));
}

function card(reply, place) {
  const parts = reply.reply.split(BLANK).map((part, at) => {
    if (at % 2 === 0) return part;
    return reply.blanks.includes(part) ? element("mark", {}, spoken(part)) : `{${part}}`;
  });
  const sure = reply.confidence !== null && !reply.fallback && `confidence ${Math.round(100 * reply.confidence)}%`;
  const about = [sure, SOURCES[reply.source] ?? "the fallback", maker(reply)].filter(Boolean).join(" · ");
  const onclick = () => {
    pick(place);
    document.querySelectorAll(".suggestion > button").forEach((each, at) => { each.ariaPressed = at === place; });
    showComposer();
    ($("#blanks input") ?? $("#text")).focus();
  };
  const button = element("button", { onclick, ariaPressed: place === state.picked }, ...parts, small(about));
  return element("div", { className: "suggestion" }, button, reply.prototype && explanation(reply));
}

function abstention({ reason, example }) {
  const why = { "hand-over": `This is for a person: it is like “${example}”.`, "off-topic": "Nothing that is known is like this.", unsure: "No reply is sure enough." };
  return element("div", {}, `No suggestion. ${why[reason] ?? ""} Write your own reply.`, small(maker(state.answer)));
}

const isReplying = () => isAgentsTurn() && state.skipped !== state.turns.length;

function showComposer() {
  const blanks = isReplying() ? suggestions()[state.picked]?.blanks ?? [] : [];
  $("#blanks").replaceChildren(...blanks.filter((name) => state.draft.includes(`{${name}}`)).map((name) => {
    const oninput = ({ target }) => { state.values[name] = target.value; save(); };
    const value = Object.hasOwn(state.values, name) ? state.values[name] : "";
    return element("label", {}, spoken(name), element("input", { required: true, pattern: ".*\\S.*", value, oninput }));
  }));
  if ($("#text").value !== state.draft) $("#text").value = state.draft;
  $("#speaker").textContent = isReplying() ? "Your reply" : "The customer’s message";
  $("#send").textContent = isReplying() ? "Send" : "Suggest";
  $("#discard").hidden = !isReplying();
  $("#send").disabled = $("#discard").disabled = Boolean(busy);
  save();
}

function show() {
  $("#hint").hidden = state.turns.length > 0;
  $("#turns").replaceChildren(...state.turns.map(({ who, text, note }) => element("div", { className: `turn ${who}` }, element("p", {}, text), small(note))));
  const found = suggestions().map(card);
  const retry = failure && element("button", { onclick: failure.retry }, "Try again");
  $("#work").replaceChildren(...[
    failure && element("p", { className: "failed", role: "alert" }, failure.message, retry),
    small(busy?.doing),
    ...(state.answer && !found.length ? [abstention(state.answer)] : found),
  ].filter(Boolean));
  showComposer();
  scroll();
}

// To the end, unless that would hide the best suggestion.
function scroll() {
  $("main").scrollTop = Math.min($("main").scrollHeight, $("#work").offsetTop - 8);
}

async function showModel() {
  model = await call("health").catch(() => model);
  const { systems = [], default_system } = model;
  const chosen = systems.includes(state.system) ? state.system : default_system;
  $("#system").replaceChildren(...systems.map((name) => new Option(name, name, false, name === chosen)));
  if (model.needs_key && !$("#key").value) showSettings(true);
}

function showSettings(open) {
  $("#settings").hidden = !open;
  $("#toggle").ariaExpanded = open;
}

$("#composer").onsubmit = (event) => {
  event.preventDefault();
  if (busy || !state.draft.trim()) return;
  if (isReplying()) return send(filled().toWellFormed());
  state.turns.push({ who: "customer", text: state.draft, note: usedOf(state.draft) });
  state.draft = "";
  suggest();
};
$("#text").oninput = ({ target }) => { state.draft = target.value; showComposer(); };
$("#text").onkeydown = (event) => {
  if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  $("#composer").requestSubmit();
};
$("#discard").onclick = () => send(null);
$("#toggle").onclick = () => showSettings($("#settings").hidden);
$("#clear").onclick = () => attempt("", async () => {
  state = { ...fresh(), system: state.system };
  $("#facts").value = "";
});
$("#facts").oninput = ({ target }) => { state.facts = target.value; save(); };
$("#facts").onchange = () => isReplying() && suggest();
$("#system").onchange = ({ target }) => { state.system = target.value; save(); isReplying() && suggest(); };
$("#key").oninput = ({ target }) => { sessionStorage.protoedit = target.value; };
$("#key").onchange = () => failure?.retry();
onresize = scroll;

$("#key").value = sessionStorage.protoedit ?? "";
$("#facts").value = state.facts;
show();
showModel().then(() => isReplying() && !state.answer && !busy && suggest());
