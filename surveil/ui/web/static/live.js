import { address, byId, element, sleep } from "./page.js";

const STATE_EVERY_MS = 1000;
const PICTURES_A_SECOND = 16; // Over all cameras: each picture takes a little CPU from detection.
const FASTEST_MS = 70;
const STALE_MS = 3000;

const tiles = new Map(); // By name. After a restart, a number may be another camera's.
let answeredAt = Date.now();
let listed = "";

async function get(path) {
  const response = await fetch(path, { signal: AbortSignal.timeout(STALE_MS) });
  if (!response.ok) throw new Error(response.status === 403 ? "surveil was restarted. Open its new link." : "");
  return response;
}

const pause = () => Math.max(FASTEST_MS, (1000 * tiles.size) / PICTURES_A_SECOND);

async function followPictures(tile) {
  while (tile.figure.isConnected) {
    const due = sleep(pause());
    if (!document.hidden && tile.camera.has_picture && (tile.camera.state === "live" || !tile.frame)) {
      try {
        const response = await get(address(`cameras/${tile.number}.jpg`, { name: tile.camera.name }));
        const picture = await createImageBitmap(await response.blob());
        Object.assign(tile.canvas, { width: picture.width, height: picture.height });
        tile.canvas.getContext("2d").drawImage(picture, 0, 0);
        picture.close();
        const frame = response.headers.get("X-Frame");
        if (frame !== tile.frame) Object.assign(tile, { frame, newAt: Date.now() });
      } catch {
        await sleep(STATE_EVERY_MS);
      }
    }
    await due;
  }
}

function newTile(camera) {
  const parts = {
    canvas: element("canvas", { role: "img", ariaLabel: `The live picture of ${camera.name}` }),
    state: element("span", { className: "state" }),
    count: element("span", { className: "count" }),
    chips: element("ul", { className: "chips" }),
  };
  const name = element("a", { href: address("history", { camera: camera.name }) }, element("bdi", {}, camera.name));
  const caption = element("figcaption", {}, element("div", { className: "spread" }, element("b", {}, name), parts.count), parts.chips);
  const figure = element("figure", { className: "panel tile" }, parts.canvas, parts.state, caption);
  return { ...parts, figure, camera, newAt: Date.now() };
}

// Judged here by the clock, so that a silent server, a frozen camera and a lost network all show.
function showTile(tile) {
  const { camera } = tile;
  const isOld = Date.now() - tile.newAt > Math.max(STALE_MS, 2000 * camera.interval_s) + pause();
  const isSeeing = ["live", "overloaded"].includes(camera.shown_state);
  const state = Date.now() - answeredAt > STALE_MS || (isSeeing && isOld) ? "stale" : camera.shown_state;
  const isLive = isSeeing && state !== "stale";
  tile.figure.dataset.state = tile.state.textContent = state;
  tile.count.textContent = isLive ? `${camera.count} in view` : "";
  tile.figure.classList.toggle("firing", isLive && Object.values(camera.rules).includes(true));
  const chip = (text, className = "") => element("li", { className }, text);
  const ways = (totals) => Object.entries(totals).map(([way, total]) => `${total} ${way}`).join(", ");
  const chips = [
    ...Object.entries(camera.zones).map(([name, count]) => chip(`${name}: ${count}`)),
    ...Object.entries(camera.lines).map(([name, totals]) => chip(`${name} today: ${ways(totals)}`)),
    ...Object.entries(camera.rules).map(([name, isOn]) => chip(`${name}: ${isOn ? "firing" : "quiet"}`, isOn ? "on" : "")),
  ];
  const since = tile.frame ? `No new picture since ${new Date(tile.newAt).toLocaleTimeString()}` : "No picture yet";
  tile.chips.replaceChildren(...(isLive ? chips : [chip((state !== "stale" && camera.detail) || since)]));
}

function show(state) {
  for (const [name, tile] of tiles) {
    if (state.cameras[tile.number]?.name !== name) tile.figure.remove(), tiles.delete(name);
  }
  state.cameras.forEach((camera, number) => {
    if (!tiles.has(camera.name)) {
      const tile = { ...newTile(camera), number };
      tiles.set(camera.name, tile);
      byId("tiles").insertBefore(tile.figure, byId("tiles").children[number] ?? null);
      followPictures(tile);
    }
    tiles.get(camera.name).camera = camera;
  });
  byId("problem").textContent = [state.warning, state.config_warning].filter(Boolean).join("\n");
  const alerts = JSON.stringify(state.alerts);
  // The list stands still while it is being pointed at or has the focus.
  if (alerts !== listed && !byId("alerts").matches(":hover, :focus-within")) {
    const link = (alert) =>
      element("a", { href: address("history", { camera: alert.camera, at: alert.time }) }, `${alert.start} ${alert.rule}, ${alert.camera}`);
    byId("alerts").replaceChildren(...state.alerts.slice(0, 12).map((alert) => element("li", {}, link(alert))));
    byId("recent").hidden = !state.alerts.length;
    listed = alerts;
  }
}

setInterval(() => tiles.forEach(showTile), 250);
for (;;) {
  try {
    show(await (await get("state?brief")).json());
    answeredAt = Date.now();
  } catch (error) {
    byId("problem").textContent = (error.constructor === Error && error.message) || "No answer from surveil. It may have stopped.";
    answeredAt = 0;
  }
  await sleep(STATE_EVERY_MS);
}
