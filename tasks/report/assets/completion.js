"use strict";
// A text field that completes the name before its caret: arrows choose, Enter takes, Escape closes.

const COMPLETION_DELAY = 80;
const COMPLETED_CHARACTERS = 200;
let fields = 0;

function completing(attributes) {
  const id = `names-${++fields}`;
  const list = tag("ul", { id, role: "listbox", "aria-label": "Names", hidden: "", onmousedown: (event) => event.preventDefault() });
  const input = tag("input", { type: "text", role: "combobox", autocomplete: "off", "aria-autocomplete": "list", "aria-controls": id, "aria-expanded": false, ...attributes });
  let found = [];
  let active = -1;
  let turn = 0; // a reply to an earlier keystroke is dropped

  function show(names, chosen = -1) {
    [found, active] = [names, chosen];
    const option = (each, place) => tag("li", { id: `${id}-${place}`, role: "option", "aria-selected": place === active, onclick: () => take(each) }, each.name);
    fill(list, found.map(option));
    list.hidden = !found.length;
    input.ariaExpanded = String(found.length > 0);
    input.setAttribute("aria-activedescendant", active < 0 ? "" : `${id}-${active}`);
  }

  function close() {
    turn += 1;
    show([]);
  }

  function take({ name, typed }) {
    const caret = input.selectionStart;
    if (input.value.slice(0, caret).endsWith(typed)) input.setRangeText(name, caret - typed.length, caret, "end");
    close();
  }

  input.oninput = async () => {
    close();
    const mine = turn;
    await new Promise((resume) => setTimeout(resume, COMPLETION_DELAY));
    const text = input.value.slice(0, input.selectionStart).slice(-COMPLETED_CHARACTERS);
    if (mine !== turn || !/[\p{L}\p{N}]$/u.test(text)) return;
    const names = await get("complete", { text }).catch(() => []);
    if (mine === turn) show(names.filter((each) => each.name !== each.typed));
  };
  input.onblur = close;
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && found.length) {
      event.preventDefault();
      show(found, active < 0 && step < 0 ? found.length - 1 : (active + step + found.length) % found.length);
    } else if (event.key === "Enter" && active >= 0) {
      event.preventDefault();
      take(found[active]);
    } else if (event.key === "Enter" || event.key === "Escape") close();
  };
  return [tag("div", { class: "completing grows" }, input, list), input];
}
