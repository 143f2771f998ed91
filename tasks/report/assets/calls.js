"use strict";
// Calling the API, and the parts that every screen of the app uses.

// A token is sent as a header and never as a cookie, which a browser would also send for another site's page.
async function call(method, path, body) {
  const token = sessionStorage.getItem("token");
  const isJson = body && !(body instanceof FormData);
  const headers = { ...(token && { Authorization: `Bearer ${token}` }), ...(isJson && { "Content-Type": "application/json" }) };
  const reply = await fetch(`api/${path}`, { method, headers, body: isJson ? JSON.stringify(body) : body }).catch(() => {
    throw new Error("The app does not answer. Is it still running?");
  });
  const content = await reply.json().catch(() => ({ error: reply.statusText }));
  if (!reply.ok) throw Object.assign(new Error(content.error), { status: reply.status });
  return content;
}

const get = (path, query = {}) => call("GET", `${path}?${new URLSearchParams(query)}`);
const faultLine = (text) => tag("p", { class: "fault", role: "alert" }, text);
const row = (...children) => tag("div", { class: "row" }, children);
const button = (text, onclick, attributes = {}) => tag("button", { type: "button", onclick, ...attributes }, text);
const submit = (text) => tag("button", { class: "primary" }, text);
const section = (title, ...children) => tag("section", {}, tag("h2", { tabindex: -1 }, title), children);
const fill = (node, ...children) => node.replaceChildren(...children.flat(Infinity).filter(Boolean));

// One piece of work at a time for a box, whose own line says why it failed.
async function busy(box, work) {
  if (box.ariaBusy === "true") return;
  box.querySelector(":scope > .fault")?.remove();
  box.ariaBusy = "true";
  await work().catch((error) => box.append(faultLine(error.message)));
  box.ariaBusy = "false";
}

function form(work, attributes, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    busy(event.target, work);
  };
  return tag("form", { onsubmit, ...attributes }, children);
}

// A list that grows by a page at a time. `load(start)` gives the total and one page's elements.
async function paged(kind, load) {
  const list = tag("div", { class: kind });
  const box = tag("div", {}, list);
  const next = async () => {
    const [total, items] = await load(list.children.length);
    list.append(...items);
    more.hidden = list.children.length >= total;
    more.textContent = `Show more (${whole(total - list.children.length)} left)`;
    return items[0];
  };
  const more = button("", () => busy(box, async () => (await next())?.querySelector("button, input")?.focus()));
  box.append(more);
  await next();
  return box;
}
