"use strict";
// The app's frame. The address's fragment names the screen, so that Back and bookmarks work.

const TITLES = { ask: "Ask", browse: "Browse", faces: "Faces", taught: "Taught" };
const screens = { browse: browsingScreen, faces: facesScreen, taught: taughtScreen };
const links = Object.entries(TITLES).map(([name, title]) => tag("a", { href: `#${name}` }, title));
const [served, notice, stage] = [quiet(), tag("p", { role: "status", tabindex: -1 }), tag("div", {})];
let health;
let visits = 0; // a slow screen must not replace a later one

function tokenScreen() {
  const input = tag("input", { type: "password", autocomplete: "current-password", class: "grows", "aria-label": "Token", required: "" });
  const enter = async () => {
    sessionStorage.setItem("token", input.value.trim());
    await get("health").catch(() => {
      sessionStorage.removeItem("token");
      throw new Error("That is not the token.");
    });
    await showScreen();
  };
  return section("This app needs its token", form(enter, {}, row(input, submit("Enter"))));
}

async function contentOf(name, query) {
  try {
    health = await get("health");
    const counts = [counted(health.facts, "fact"), counted(health.entities, "entity", "entities"), health.photos > 0 && counted(health.photos, "photo")];
    served.textContent = counts.filter(Boolean).join(" · ");
    screens.ask ??= askingScreen();
    return await screens[name](new URLSearchParams(query));
  } catch (error) {
    return error.status === 401 ? tokenScreen() : faultLine(error.message);
  }
}

async function showScreen(message = "") {
  const [wanted, query] = location.hash.slice(1).split("?");
  const name = Object.hasOwn(TITLES, wanted) ? wanted : "ask";
  const visit = ++visits;
  const content = await contentOf(name, query);
  if (visit !== visits) return;
  for (const link of links) link.ariaCurrent = String(link.hash === `#${name}`);
  fill(stage, content);
  notice.textContent = message;
  (message ? notice : stage.querySelector(".asking input, [type=password]") ?? stage.querySelector("h2"))?.focus();
}

fill(document.querySelector("main"), tag("header", {}, tag("h1", {}, "hyperqa"), tag("nav", {}, links)), served, notice, stage);
onhashchange = () => showScreen();
showScreen();
