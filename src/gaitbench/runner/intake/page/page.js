// The upload page. Text from the server is only ever set as text, and the token is never stored.

const $ = (selector, within = document) => within.querySelector(selector);
const STATES = {
  waiting: "It is next in the queue.",
  trial: "It is being tried on the synthetic walkers.",
  running: "It is being scored on the real data. That run's output is private.",
  done: "It is scored.",
};
const FILES = {
  ".py": "a Python file",
  ".zip": "a zip file of a model with its modules and weights",
  ".csv": "the CSV file from gaitbench predict",
};
const TERMINAL_CODES = /\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]/g;
const BUSY_PAUSE = 1500, IDLE_PAUSE = 30000;

const cards = new Map();
let token = "", rules, timer, latest = 0;

// It uses XMLHttpRequest, since fetch can't report an upload's progress.
function ask(path, file) {
  return new Promise((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open(file ? "POST" : "GET", path);
    if (token) request.setRequestHeader("Authorization", `Bearer ${token}`);
    request.upload.onprogress = (event) => ($("progress").value = event.loaded / event.total);
    request.onerror = () => reject(new Error("The intake doesn't answer. Entries that it has are kept."));
    request.onload = () => {
      if (request.status < 300) return resolve(request.responseText);
      let message;
      try {
        message = JSON.parse(request.responseText).message;
      } catch {} // A proxy answers with a page of its own.
      const error = new Error(message ?? `The server answered with HTTP status ${request.status}.`);
      reject(Object.assign(error, { status: request.status }));
    };
    request.send(file);
  });
}

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

// Text is replaced only if it has changed, so that a selection in it stays.
function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

const tile = (name, ...value) => element("div", element("dt", name), element("dd", ...value));
const counted = (count) => `${count} ${count === 1 ? "entry" : "entries"}`;
const megabytes = (bytes) => `${(bytes / 1e6).toLocaleString("en", { maximumFractionDigits: 1 })} MB`;
const when = (time) =>
  `${new Date(time).toLocaleString("en-GB", { dateStyle: "medium", timeStyle: "short", timeZone: "UTC" })} UTC`;

function showRules() {
  const facts = {
    "Scored on": rules.competition ?? rules.protocols.join(", "),
    "Entries a day": rules.per_day,
    "Entries in all": rules.total,
    "Largest upload": megabytes(rules.upload_bytes),
    "Time for a run": rules.accepts.includes(".py") ? `${+(rules.seconds / 60).toFixed(1)} min` : null,
    Deadline: rules.deadline && when(rules.deadline),
  };
  $("#rules").append(...Object.entries(facts).filter(([, v]) => v !== null).map((fact) => tile(...fact)));
  $("#file").accept = rules.accepts.join(",");
  write($("#accepts"), `Send ${rules.accepts.map((suffix) => FILES[suffix]).join(", or ")}.`);
  if (/^https?:\/\//.test(rules.leaderboard)) {
    Object.assign($("#leaderboard"), { href: rules.leaderboard, hidden: false });
  }
}

function scoreTile({ protocol, metric, value, low, high, percent }) {
  const number = (one) => (percent ? `${(100 * one).toFixed(1)}%` : `${one}`);
  const interval = low === null ? "no interval" : `${number(low)} to ${number(high)}`;
  return tile(`${metric} on ${protocol}`, element("strong", number(value)), element("small", interval));
}

async function showLog(card, id) {
  if (!$("details", card).open) return;
  const log = await ask(`api/entries/${encodeURIComponent(id)}/log`).catch((error) => error.message);
  write($("pre", card), log.replace(TERMINAL_CODES, "") || "There is no output yet.");
}

function showEntry(entry) {
  if (!cards.has(entry.id)) {
    const made = $("template").content.firstElementChild.cloneNode(true);
    $("details", made).ontoggle = () => showLog(made, entry.id);
    $("#entries").prepend(made);
    cards.set(entry.id, made);
  }
  const card = cards.get(entry.id), changed = card.dataset.state !== entry.state;
  const waits = entry.ahead ? `It waits behind ${counted(entry.ahead)}.` : STATES[entry.state];
  const counts = `It ${entry.counted ? "counts" : "does not count"} as an entry.`;
  card.dataset.state = entry.state;
  write($("h3", card), entry.name);
  write($(".hint", card), `${entry.file} · ${when(entry.created)} · ${entry.id}`);
  write($(".state", card), entry.error ? `${entry.message} ${counts}` : waits);
  $(".state", card).classList.toggle("problem", Boolean(entry.error));
  $("details", card).hidden = entry.state === "waiting" || /\.csv$/i.test(entry.file);
  if (changed) $("dl", card).replaceChildren(...entry.scores.map(scoreTile));
  if (changed && entry.state === "trial") $("details", card).open = true;
  if (changed || entry.state === "trial") showLog(card, entry.id);
}

// Returns the team, or nothing if the request failed.
async function refresh() {
  const turn = ++latest;
  let team, pause = BUSY_PAUSE;
  clearTimeout(timer);
  try {
    team = JSON.parse(await ask("api/team"));
    if (turn !== latest) return team;
    const left = [[team.left_today, "today"], [team.left, "in all"]].filter(([count]) => count !== null);
    write($("#problem"), "");
    write($("#team"), team.team);
    write($("#left"), team.refusal?.message ?? left.map(([n, text]) => `${counted(n)} left ${text}.`).join(" "));
    team.entries.toReversed().forEach(showEntry);
    $("#none").hidden = team.entries.length > 0;
    if (team.entries.every((entry) => ["done", "failed"].includes(entry.state))) pause = IDLE_PAUSE;
  } catch (error) {
    write($("#problem"), error.message);
    if (error.status === 401 || $("main").hidden) token = "";
  }
  $("#sign-in").hidden = Boolean(token);
  $("main").hidden = !token;
  if (token && turn === latest) timer = setTimeout(refresh, pause);
  return team;
}

async function send() {
  const [file] = $("#file").files, query = new URLSearchParams({ file: file.name });
  for (const field of $("#code").hidden ? [] : $("#code").elements) {
    const value = field.type === "checkbox" ? field.checked : field.value.trim();
    if (value) query.set(field.id, value);
  }
  // These come first: a server that refuses a large upload may hang up before its answer is read.
  if (file.size > rules.upload_bytes) {
    throw new Error(`${file.name} is over the limit of ${megabytes(rules.upload_bytes)}.`);
  }
  const { refusal } = JSON.parse(await ask("api/team"));
  if (refusal) throw new Error(refusal.message);
  await ask(`api/entries?${query}`, file);
  $("#upload").reset();
  $("#code").hidden = true;
}

$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  const typed = $("#token").value.trim();
  $("#token").value = "";
  if (!/^[!-~]+$/.test(typed)) return write($("#problem"), "That is not a token. Copy it again.");
  token = typed;
  cards.clear();
  $("#entries").replaceChildren();
  refresh();
};
$("#file").onchange = () => ($("#code").hidden = !/\.(py|zip)$/i.test($("#file").value));
$("#upload").onsubmit = async (event) => {
  event.preventDefault();
  write($("#refusal"), "");
  $("#send").disabled = true;
  Object.assign($("progress"), { value: 0, hidden: false });
  await send().catch((error) => write($("#refusal"), error.message));
  await refresh();
  $("#send").disabled = false;
  $("progress").hidden = true;
};

try {
  rules = JSON.parse(await ask("api/intake"));
  showRules();
  // A browser calls a page secure if it comes over HTTPS, or from this machine.
  if (!isSecureContext) {
    throw new Error("This page came over plain HTTP, so others could read your token. Ask its owner for an https:// address.");
  }
  $("#sign-in").hidden = false;
} catch (error) {
  write($("#problem"), error.message);
}
