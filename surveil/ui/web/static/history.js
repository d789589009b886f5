import { address, ask, byId, counted, element, mayEdit, sleep } from "./page.js";

const dialog = byId("player");
const video = dialog.querySelector("video");
const canvas = dialog.querySelector("canvas");
const cards = [...document.querySelectorAll("a.card")];
const choices = (link) => Object.fromEntries(new URL(link, location).searchParams);
const day = byId("choices").elements.day.value;
let playing = null; // The moment that was asked for, and what the server gave for it.
let hasChanged = false;

function remember(changes) {
  history.replaceState(history.state, "", address("history", { ...choices(location), day, ...changes }));
}

async function play(moment, goesOn = false) {
  const { run, at } = moment;
  const camera = moment.play ?? moment.camera;
  const own = (playing = { camera, run, at: Number(at), frames: [] });
  if (!dialog.open && !choices(location).at) history.pushState("playing", ""); // So that Back closes the player.
  remember({ play: camera, run, at });
  for (const card of cards) {
    const { play: name, at: time } = choices(card.href);
    card.ariaCurrent = name === camera && Number(time) === own.at ? "true" : null;
  }
  if (!dialog.open) dialog.showModal();
  byId("previous").disabled = !neighbour(-1);
  byId("next").disabled = !neighbour(1);
  if (document.activeElement.disabled) video.focus();
  try {
    Object.assign(own, await ask(address("play", { camera, run, at })));
    if (own !== playing) return;
    byId("playing").textContent = own.title;
    byId("remark").textContent = own.skipped ? "Nothing was kept of that moment. This is the next clip." : "";
    byId("tracks").replaceChildren(...own.tracks.map(trackItem));
    video.src = `${own.video}#t=${own.from_s}`;
    video.play().catch(() => {}); // Closing it early rejects the promise.
  } catch (error) {
    byId("remark").textContent = error.message;
    if (goesOn) return;
    byId("playing").textContent = camera;
    byId("tracks").replaceChildren();
    video.removeAttribute("src");
    video.load();
  }
}

// The card or the page that comes before or after what is playing.
function neighbour(step) {
  const current = cards.findIndex((card) => card.ariaCurrent);
  const later = cards.findIndex((card) => Number(choices(card.href).at) > playing.at);
  const place = current >= 0 ? current + step : (later < 0 ? cards.length : later) - (step < 0);
  return cards[place] ?? document.querySelector(`a[rel=${step < 0 ? "prev" : "next"}]`);
}

function step(by) {
  const link = neighbour(by);
  if (link?.rel) location.assign(`${link.href}#${by < 0 ? "last" : "first"}`);
  else if (link) play(choices(link.href));
}

const leavePlayer = () => (hasChanged ? location.reload() : cards.find((card) => card.ariaCurrent)?.focus());

function trackItem(track) {
  const button = element("button");
  const picture = track.picture ? [element("img", { src: track.picture, alt: "" })] : [];
  const item = element("li", {}, ...picture, `${track.run}:${track.track}`, ...(mayEdit ? [button] : []));
  const show = () => {
    item.className = track.ignored ? "ignored" : "";
    button.textContent = track.ignored ? "Undo" : "Not a person";
  };
  button.onclick = async () => {
    try {
      const { tracks } = await ask("ignore", { run: track.run, track: track.track, undo: track.ignored });
      track.ignored = !track.ignored;
      hasChanged = true;
      byId("remark").textContent = `${counted(tracks, "track")} ${track.ignored ? "taken out of" : "put back into"} every count.`;
      show();
    } catch (error) {
      byId("remark").textContent = error.message;
    }
  };
  show();
  return item;
}

function drawBoxes() {
  requestAnimationFrame(drawBoxes);
  if (!dialog.open) return;
  const { videoWidth: width, videoHeight: height, currentTime: now } = video;
  Object.assign(canvas, { width, height }); // This also clears it.
  const frame = byId("boxes").checked && playing.frames.findLast(([time]) => time <= now + 0.03);
  const pen = canvas.getContext("2d");
  const unit = width / 500;
  Object.assign(pen, { strokeStyle: "#50e650", fillStyle: "#50e650", lineWidth: 1.3 * unit, font: `bold ${11 * unit}px sans-serif` });
  for (const [track, x, y, w, h] of frame ? frame[1] : []) {
    pen.strokeRect(x * width, y * height, w * width, h * height);
    pen.fillText(track, x * width, Math.max(y * height - 3 * unit, 11 * unit));
  }
  for (const line of document.querySelectorAll(".cursor")) {
    const { camera, start, end } = line.ownerSVGElement.dataset;
    if (camera !== playing.camera || playing.start === undefined) continue;
    for (const side of ["x1", "x2"]) line.setAttribute(side, `${(100 * (playing.start + now - start)) / (end - start)}%`);
    line.setAttribute("visibility", "visible");
  }
}

async function download(submit) {
  submit.preventDefault();
  const [progress, words, save, cancel] = byId("job").children;
  const kind = submit.submitter.value;
  const buttons = [...submit.target.querySelectorAll("button")];
  const busy = (isBusy) => {
    progress.hidden = cancel.hidden = !isBusy;
    for (const button of buttons) button.disabled = isBusy;
  };
  byId("job").hidden = false;
  save.hidden = true;
  busy(true);
  try {
    const asked = { kind, blur: submit.target.elements.blur.checked, boxes: byId("boxes").checked };
    const { job } = await ask(address("jobs", { ...choices(location), day }), asked);
    cancel.onclick = () => ask(job, null, "DELETE");
    let state;
    while (!(state = await ask(job)).file) {
      if (state.problem) throw new Error(state.problem);
      progress.value = state.share;
      words.textContent = state.doing;
      await sleep(400);
    }
    words.textContent = `It is ready. ${state.note}`;
    Object.assign(save, { hidden: false, href: state.file, download: `${kind}-${day}.${state.file.split(".").pop()}` }).click();
  } catch (error) {
    words.textContent = error.message;
  }
  busy(false);
}

document.addEventListener("click", (click) => {
  const card = click.target.closest("a.card");
  const timeline = click.target.closest(".timeline");
  if (click.target === dialog) dialog.close();
  if (card && !(click.ctrlKey || click.metaKey || click.shiftKey)) {
    click.preventDefault();
    play(choices(card.href));
  } else if (timeline) {
    const { camera, run, start, end } = timeline.dataset;
    const { left, width } = timeline.getBoundingClientRect();
    play({ camera, run, at: (Number(start) + ((end - start) * (click.clientX - left)) / width).toFixed(1) });
  }
});
dialog.addEventListener("close", () => {
  video.pause();
  if (history.state === "playing") return history.back();
  remember({ play: null, run: null, at: null });
  leavePlayer();
});
addEventListener("popstate", () => (history.state === "playing" ? play(choices(location)) : dialog.open ? dialog.close() : leavePlayer()));
dialog.addEventListener("keydown", (key) => ({ n: () => step(1), p: () => step(-1) })[key.key]?.());
video.addEventListener("ended", () => playing.next && play({ ...playing, at: playing.next }, true));
byId("previous").onclick = () => step(-1);
byId("next").onclick = () => step(1);
byId("boxes").checked = localStorage.getItem("boxes") === "true";
byId("boxes").onchange = () => localStorage.setItem("boxes", byId("boxes").checked);
byId("download")?.addEventListener("submit", download);
drawBoxes();

const edge = { "#first": cards[0], "#last": cards.at(-1) }[location.hash];
const asked = choices(edge?.href ?? location);
if (asked.at && (asked.play || asked.camera)) play(asked);
