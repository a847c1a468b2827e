
// Approve follows the call: it is offered once each part that is marked data-call has been on screen, or the focus has
// been moved past them all. Until then the bar says how much is unread, and leads there.
if (document.querySelector("[data-call]")) {
  const slack = 4; // pixels
  const seen = new Map(); // by call, its stretches that have been on screen, as fractions of its height
  const calls = () => [...document.querySelectorAll("[data-call]")];

  // A fold holds only what the call shows anyway, so a call is measured as if its folds were closed.
  const measure = (call) => {
    const box = call.getBoundingClientRect();
    const folds = [...call.querySelectorAll("details[open]:not(details details)")].map((fold) => {
      const top = fold.querySelector("summary").getBoundingClientRect().bottom;
      return { top, height: fold.getBoundingClientRect().bottom - top };
    });
    const folded = (y) => folds.reduce((sum, fold) => sum + Math.min(Math.max(y - fold.top, 0), fold.height), 0);
    const height = Math.max(box.height - folded(Infinity), 1);
    return {
      height,
      fractionAt: (y) => Math.min(Math.max((y - box.top - folded(y)) / height, 0), 1),
      placeOf: (fraction) => folds.reduce((y, fold) => (y > fold.top ? y + fold.height : y), box.top + fraction * height),
    };
  };

  const note = (call, from, to) => {
    const merged = [];
    for (const next of [...(seen.get(call.dataset.call) ?? []), [from, to]].sort((a, b) => a[0] - b[0])) {
      const last = merged.at(-1);
      if (last && next[0] <= last[1]) last[1] = Math.max(last[1], next[1]);
      else merged.push(next);
    }
    seen.set(call.dataset.call, merged);
  };

  const unreadOf = (call, size) => {
    const edges = [0, ...(seen.get(call.dataset.call) ?? []).flat(), 1];
    const gaps = [];
    for (let i = 0; i < edges.length; i += 2) gaps.push({ top: size.placeOf(edges[i]), height: (edges[i + 1] - edges[i]) * size.height });
    return gaps.filter((gap) => gap.height > slack);
  };

  // look notes what is on screen above the bar, and gives the stretches that are still unread.
  const look = (bar) => {
    const bottom = Math.min(innerHeight, bar.getBoundingClientRect().top);
    return calls().flatMap((call) => {
      const size = measure(call);
      if (!document.hidden && bottom > 0) note(call, size.fractionAt(0), size.fractionAt(bottom));
      return unreadOf(call, size);
    });
  };

  const amount = (pixels, screen) => {
    const lineHeight = 20;
    const [number, unit] = pixels > screen ? [Math.ceil(pixels / screen), "screen"] : [Math.ceil(pixels / lineHeight), "line"];
    return `${number.toLocaleString("en")} ${unit}${number === 1 ? "" : "s"}`;
  };

  const update = () => {
    const button = document.querySelector(".read-on");
    if (!button) return [];
    const bar = button.closest(".action-bar");
    const unread = look(bar);
    if (unread.length === 0 && document.activeElement === button) bar.querySelector(".signpost").focus({ preventScroll: true });
    bar.dataset.reading = unread.length === 0 ? "done" : "unread";
    if (unread.length > 0) {
      const pixels = unread.reduce((sum, gap) => sum + gap.height, 0);
      button.textContent = `${unread[0].top < 0 ? "↑" : "↓"} ${amount(pixels, innerHeight - bar.offsetHeight)} unread`;
    }
    return unread;
  };

  const overlap = 48; // pixels of what was read, which show that nothing was skipped
  document.addEventListener("click", ({ target }) => {
    const first = target.closest(".read-on") && update()[0];
    if (!first) return;
    scrollBy(0, first.top - overlap);
    update();
  });

  // Focus counts when Tab or a screen reader moves it. A pointer or a shortcut moves it without passing anything, and a
  // window that comes back to the front gives it again.
  let jumping = false;
  let focused = document.activeElement;
  for (const type of ["mousedown", "click", "keydown"]) {
    const mark = (event) => {
      jumping = event.key !== "Tab";
      setTimeout(() => (jumping = false));
    };
    document.addEventListener(type, mark, { capture: true });
  }
  document.addEventListener("focusin", ({ target }) => {
    const moved = !jumping && target !== focused && target.tabIndex >= 0;
    focused = target;
    const past = calls().at(-1)?.compareDocumentPosition(target) === Node.DOCUMENT_POSITION_FOLLOWING;
    if (!moved || !past) return;
    for (const call of calls()) note(call, 0, 1);
    update();
  });

  for (const type of ["scroll", "visibilitychange", "countersign:changed"]) document.addEventListener(type, update);
  addEventListener("resize", update);
  new ResizeObserver(update).observe(document.body);
}
