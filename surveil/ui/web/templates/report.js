// Without this script the links still work: the browser opens the clip by itself.
const dialog = document.querySelector("dialog");
const video = dialog.querySelector("video");
let following = []; // An event that runs across files has a clip in each.

function play(address) {
  video.src = address;
  video.play().catch(() => {}); // Closing it early rejects the promise.
}

document.addEventListener("click", (click) => {
  const link = click.target.closest("a.card[href]");
  if (click.target === dialog) dialog.close();
  if (!link || click.ctrlKey || click.metaKey || click.shiftKey) return;
  click.preventDefault();
  document.getElementById("playing").textContent = link.textContent;
  following = link.dataset.more?.split(" ") ?? [];
  dialog.showModal();
  play(link.href);
});
video.addEventListener("ended", () => following.length && play(following.shift()));
video.addEventListener("error", () => (document.getElementById("playing").textContent = "This clip has expired."));
dialog.addEventListener("close", () => video.pause());
addEventListener("beforeprint", () => {
  for (const part of document.querySelectorAll("details.more, #alerts details")) part.open = true;
  for (const image of document.images) image.loading = image.closest("details:not([open])") ? "lazy" : "eager";
});
