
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
  const step = (by) => {
    const items = [...document.querySelectorAll(".item:not(.gone)")];
    items[Math.max(0, items.indexOf(currentItem()) + by)]?.querySelector(".item-title").focus();
  };
  const towardsApprove = () => {
    one("[data-reading=unread] .read-on")?.click();
    one("[data-reading=done] [data-key=a]")?.focus();
  };
  const keys = {
    j: () => step(1),
    k: () => step(-1),
    x: () => currentItem()?.querySelector("input")?.click(),
    r: () => one(".item :checked")?.form.requestSubmit(),
    a: () => towardsApprove,
    d: () => one("#decision [name=reason]")?.focus(),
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
