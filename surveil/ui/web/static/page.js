// What every page does, and what the others build with.

export const byId = (id) => document.getElementById(id);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const mayEdit = document.body.dataset.mayEdit === "true";
export const counted = (number, thing) => `${number} ${thing}${number === 1 ? "" : "s"}`;
export const address = (path, choices) =>
  `${path}?${new URLSearchParams(Object.entries(choices).filter(([, value]) => value !== null && value !== undefined && value !== ""))}`;

// Strings among the children become text nodes, so a name is never read as markup.
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

// Gives the answer's JSON. A failure is thrown with the server's words for it.
export async function ask(path, body, method = body ? "POST" : "GET") {
  const options = { method, headers: { "X-Surveil": "1" }, body: body && JSON.stringify(body) };
  const response = await fetch(path, options).catch(() => {
    throw new Error("No answer from surveil. It may have stopped.");
  });
  const answer = await response.json().catch(() => ({ problem: "surveil no longer knows this browser. Open its new link." }));
  if (!response.ok) throw Object.assign(new Error(answer.problem), answer);
  return answer;
}

// The server has traded the token for a cookie, so it can leave the address bar and the history.
const here = new URL(location);
if (here.searchParams.has("token")) {
  here.searchParams.delete("token");
  history.replaceState(null, "", here);
}

byId("login")?.addEventListener("submit", async (submit) => {
  submit.preventDefault();
  const token = submit.target.querySelector("input").value.replace(/^https?:\/\/\S+[?&]token=/, "");
  const response = await fetch(`state?brief&token=${encodeURIComponent(token)}`, { credentials: "omit" });
  if (!response.ok) return void (byId("problem").textContent = "That token is not the right one.");
  await fetch(`state?brief&token=${encodeURIComponent(token)}`);
  location.reload();
});

// A day that is being typed is not chosen until Enter, or it would be left at its first digit.
const choices = byId("choices");
let typedAt = 0;
const choose = () => choices.checkValidity() && location.assign(address(choices.getAttribute("action"), Object.fromEntries(new FormData(choices))));
choices?.addEventListener("keydown", (key) => {
  if (key.target.type === "date") key.key === "Enter" ? (key.preventDefault(), choose()) : (typedAt = Date.now());
});
choices?.addEventListener("change", () => Date.now() - typedAt > 200 && choose());
