// What the page works out in the reader's browser: its own age, addresses to copy, and series search.
"use strict";

const Topup = (() => {
  const loading = new Map();
  const waiting = new Map();

  // Files arrive as scripts, which load from disk too, where fetch() is refused.
  function script(address) {
    if (!loading.has(address)) {
      loading.set(address, new Promise((resolve, reject) => {
        const element = Object.assign(document.createElement("script"), { src: address, onload: resolve });
        element.onerror = () => { loading.delete(address); reject(new Error(`${address} did not load`)); };
        document.head.append(element);
      }));
    }
    return loading.get(address);
  }

  return {
    script,
    receive: (name, payload) => waiting.set(name, payload),
    data: (name) => script(`charts/${name}.js?${document.querySelector("#overdue").dataset.after}`).then(() => waiting.get(name)),
  };
})();

(() => {
  const all = (selector, root = document) => [...root.querySelectorAll(selector)];

  function ago(time) {
    const minutes = (Date.parse(time) - Date.now()) / 60000;
    const [size, unit] = Math.abs(minutes) < 90 ? [1, "minute"] : Math.abs(minutes) < 2880 ? [60, "hour"] : [1440, "day"];
    return Math.abs(minutes) < 1 ? "just now" : new Intl.RelativeTimeFormat("en").format(Math.round(minutes / size), unit);
  }

  // A stopped schedule cannot report itself, so the reader's clock does.
  function showAge() {
    for (const element of all("[data-ago]")) {
      if (element.dataset.ago) element.textContent = ago(element.dataset.ago);
    }
    const overdue = document.querySelector("#overdue");
    const status = document.querySelector("#status");
    if (overdue.hidden && Date.now() > Date.parse(overdue.dataset.after)) {
      overdue.hidden = false;
      const heading = status.querySelector("h2");
      heading.textContent = `At the last run: ${heading.textContent.trim()}`;
      if (status.dataset.health !== "failed") status.className = "banner outdated";
    }
  }

  function makeCopyable(box) {
    const code = box.querySelector("code");
    const button = box.querySelector("button");
    const here = new URL(".", location.href).href;
    code.textContent = code.textContent.replace(/(["(])\.\//g, (_, opening) => opening + here);
    button.hidden = !navigator.clipboard;
    button.onclick = () => navigator.clipboard.writeText(code.textContent).then(() => {
      button.textContent = "Copied";
      setTimeout(() => { button.textContent = "Copy"; }, 2000);
    }, () => getSelection().selectAllChildren(code));
  }

  function makeSearchable(list) {
    const input = list.querySelector("input[type=search]");
    const body = list.querySelector("tbody");
    const note = list.querySelector(".note");
    const most = 100;
    let rows = null;
    async function everyRow() {
      const more = document.createElement("tbody");
      if ("more" in list.dataset) more.innerHTML = await Topup.data(`${list.dataset.table}.more`);
      return [...body.rows, ...more.rows].map((row) => [row, row.cells[0].textContent.toLowerCase()]);
    }
    input?.addEventListener("input", async () => {
      const known = await (rows ??= everyRow());
      const words = input.value.toLowerCase().split(/\s+/);
      const found = known.filter(([, text]) => words.every((word) => text.includes(word)));
      body.replaceChildren(...found.slice(0, most).map(([row]) => row));
      note.textContent = `${found.length} of ${known.length} series match${found.length > most ? `; the first ${most} are shown` : ""}.`;
      list.dispatchEvent(new Event("listed"));
    });
  }

  document.title = document.querySelector(".topup h1").textContent;
  showAge();
  setInterval(showAge, 60000);
  all(".copy").forEach(makeCopyable);
  all(".series").forEach(makeSearchable);
})();
