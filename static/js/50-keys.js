
// Single-key shortcuts, on the pages that have a legend. None of them focuses or presses a button that acts.
if (document.getElementById("shortcuts")) {
  const one = (selector) => document.querySelector(selector);
  const enabled = () => localStorage.getItem("countersign-shortcuts") !== "off";
  const showSwitch = () => (one("#shortcuts-on").checked = enabled());
  showSwitch();
  document.addEventListener("countersign:changed", showSwitch);
  document.addEventListener("change", ({ target }) => {
    if (target.id === "shortcuts-on") localStorage.setItem("countersign-shortcuts", target.checked ? "on" : "off");
  });

  const currentItem = () => document.activeElement.closest(".item");
  // A step is a row of a list, whose link takes the focus, or a whole call.
  const steps = ".item:not(.gone), [data-step]";
  const step = (by) => {
    const all = [...document.querySelectorAll(steps)];
    const next = all[Math.max(0, all.indexOf(document.activeElement.closest(steps)) + by)];
    (next?.querySelector(".item-title") ?? next)?.focus();
    if (next?.matches("[data-step]")) next.scrollIntoView({ block: "start" });
  };
  const towardsApprove = () => {
    one("[data-reading=unread] .read-on")?.click();
    one("[data-reading=done] [data-key=a]")?.focus();
  };
  const keys = {
    j: () => step(1),
    k: () => step(-1),
    x: () => currentItem()?.querySelector("input")?.click(),
    r: () => one(".item-pick input")?.form.requestSubmit(),
    a: towardsApprove,
    d: () => one("[name=reason]")?.focus(),
    n: () => one("[data-key=n]")?.click(),
    i: () => one("[data-key=i]")?.click(),
    "?": () => one("#shortcuts").toggleAttribute("open"),
  };

  // Once a character is no shortcut, those that follow it without a pause are the rest of a sentence.
  const pause = 1000;
  let proseAt = -Infinity;

  document.addEventListener("keydown", (event) => {
    if (!writesText(event) || document.activeElement.matches("textarea, select, input:not([type=checkbox])")) return;
    if (!keys[event.key] || event.timeStamp - proseAt < pause) {
      proseAt = event.timeStamp;
      return;
    }
    const heldDown = event.repeat && !"jk".includes(event.key);
    if (!enabled() || heldDown || event.altKey) return;
    event.preventDefault();
    keys[event.key]();
  });
}
