
// Approve follows the call: it is offered once each part that is marked data-call has been on screen, or the focus has
// been moved past it. Until then the bar says how much is unread, and leads there.
if (document.querySelector("[data-call]")) {
  const slack = 4; // pixels
  const seen = new Map(); // by call: its height, and the stretches of it that have been on screen
  // A call that was read stays so in this tab, for as long as it is unchanged.
  const storageKey = "countersign-read";
  const mostRemembered = 200;
  const finished = new Set(JSON.parse(sessionStorage.getItem(storageKey)));
  const finish = (call) => {
    finished.add(call.dataset.call);
    sessionStorage.setItem(storageKey, JSON.stringify([...finished].slice(-mostRemembered)));
  };
  const calls = () => [...document.querySelectorAll("[data-call]")].filter((call) => !finished.has(call.dataset.call));

  // A fold holds nothing that must be read, so a call is measured as if its folds were closed.
  const measure = (call) => {
    const box = call.getBoundingClientRect();
    const folds = [...call.querySelectorAll("details[open]:not(details details)")].map((fold) => {
      const top = fold.querySelector("summary").getBoundingClientRect().bottom;
      return { top, height: fold.getBoundingClientRect().bottom - top };
    });
    const folded = (y) => folds.reduce((sum, fold) => sum + Math.min(Math.max(y - fold.top, 0), fold.height), 0);
    const height = box.height - folded(Infinity) - parseFloat(getComputedStyle(call.lastElementChild).paddingBottom);
    return {
      height,
      depthAt: (y) => Math.min(Math.max(y - box.top - folded(y), 0), height),
      placeOf: (depth) => folds.reduce((y, fold) => (y > fold.top - slack ? y + fold.height : y), box.top + depth),
    };
  };

  // Once a call's height has changed, as when the phone is turned, only what was read from its top is still in its place.
  const stretchesOf = (call, height) => {
    const before = seen.get(call.dataset.call) ?? { height, stretches: [] };
    if (Math.abs(before.height - height) <= slack) return before.stretches;
    return before.stretches.filter(([from]) => from === 0).map(([, to]) => [0, to * Math.min(height / before.height, 1)]);
  };

  const merge = (stretches) => {
    const merged = [];
    for (const next of stretches.sort((a, b) => a[0] - b[0])) {
      const last = merged.at(-1);
      if (last && next[0] <= last[1]) last[1] = Math.max(last[1], next[1]);
      else merged.push(next);
    }
    return merged;
  };

  const gapsBetween = (stretches, size) => {
    const edges = [0, ...stretches.flat(), size.height];
    const gaps = [];
    for (let i = 0; i < edges.length; i += 2) gaps.push({ top: size.placeOf(edges[i]), height: edges[i + 1] - edges[i] });
    return gaps.filter((gap) => gap.height > slack);
  };

  // End and Home leap, though the browser may draw all that lies between.
  const restTime = 150; // milliseconds
  let leap = null;
  const awaitRest = () => {
    clearTimeout(leap);
    leap = setTimeout(() => {
      leap = null;
      update();
    }, restTime);
  };
  document.addEventListener("keydown", ({ key, metaKey }) => (/^(End|Home)$/.test(key) || (metaKey && /^Arrow/.test(key))) && awaitRest());
  document.addEventListener("scroll", () => leap && awaitRest());

  // look notes what is on screen above the bar, and gives the stretches that are still unread.
  const look = (bar) => {
    const bottom = document.hidden || leap ? 0 : Math.max(Math.min(innerHeight, bar.getBoundingClientRect().top), 0);
    return calls().flatMap((call) => {
      const size = measure(call);
      const onScreen = [size.depthAt(0), size.depthAt(bottom)];
      const stretches = merge([...stretchesOf(call, size.height), onScreen].filter(([from, to]) => from < to));
      seen.set(call.dataset.call, { height: size.height, stretches });
      const gaps = gapsBetween(stretches, size);
      if (gaps.length === 0) finish(call);
      return gaps;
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
    if (unread.length === 0 && button.matches(":focus-visible")) bar.querySelector(".signpost").focus({ preventScroll: true });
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

  // Focus counts when Tab or a screen reader takes it from before a call's end to after it. A pointer or a shortcut moves it
  // without passing anything.
  const isAfter = (call, element) => call.compareDocumentPosition(element) === Node.DOCUMENT_POSITION_FOLLOWING;
  const fragment = () => document.getElementById(location.hash.slice(1));
  let place = fragment() ?? document.body; // where Tab goes on from
  let jumping = false;
  for (const type of ["mousedown", "click", "keydown"]) {
    const mark = (event) => {
      if (type === "mousedown") place = event.target;
      jumping = event.key !== "Tab";
      setTimeout(() => (jumping = false));
    };
    document.addEventListener(type, mark, { capture: true });
  }
  addEventListener("hashchange", () => (place = fragment() ?? place));
  document.addEventListener("focusin", ({ target }) => {
    const passed = calls().filter((call) => !isAfter(call, place) && isAfter(call, target));
    place = target;
    if (jumping || target.tabIndex < 0) return;
    passed.forEach(finish);
    update();
  });

  for (const type of ["scroll", "visibilitychange", "countersign:changed"]) document.addEventListener(type, update);
  addEventListener("resize", update);
  new ResizeObserver(update).observe(document.body);
  update();
}
