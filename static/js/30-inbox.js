
// The inbox reads itself again on each signal. Nothing moves under the pointer: while it rests on an item, those that
// have gone only fade, new ones are added only below it, and the rest waits until it leaves.
if (document.getElementById("queue")) {
  const byId = (id) => document.getElementById(id);
  const boxes = (state = "") => [...document.querySelectorAll(`#queue .item:not(.gone) input${state}`)];
  const itemIds = (root) => [...root.querySelectorAll(".item:not(.gone)")].map((item) => item.id).join();
  const refresh = () => htmx.trigger(byId("queue"), "refresh");
  let pointer = null;
  let held = false;
  let selected = [];

  const pointing = () => pointer && document.elementFromPoint(pointer.x, pointer.y)?.closest("#queue :is(form, .banner, .pager)");
  const track = (position) => {
    pointer = position;
    if (held && !pointing()) {
      held = false;
      refresh();
    }
  };
  for (const type of ["pointermove", "pointerdown"]) document.addEventListener(type, ({ clientX: x, clientY: y }) => track({ x, y }));
  document.addEventListener("scroll", () => track(pointer));
  // A finger leaves before its tap becomes a click.
  document.documentElement.addEventListener("pointerleave", () => setTimeout(track, 300, null));

  // When the row that has the focus goes, the focus moves to the next that is left or, after the last, to the one before.
  let rowsByNearness = [];
  const rememberFocus = () => {
    const ids = [...document.querySelectorAll("#queue .item")].map((item) => item.id);
    const at = ids.indexOf(document.activeElement.closest(".item")?.id);
    rowsByNearness = at < 0 ? [] : [...ids.slice(at), ...ids.slice(0, at).reverse()];
  };
  const restoreFocus = () => {
    if (rowsByNearness.length === 0) return;
    const row = rowsByNearness.map(byId).find((item) => item && !item.inert);
    rowsByNearness = [];
    if (row?.contains(document.activeElement)) return;
    ((row ?? document).querySelector(".item:not(.gone) .item-title") ?? document.querySelector("main")).focus({ preventScroll: held });
  };

  const updateInPlace = (fresh) => {
    for (const item of document.querySelectorAll("#queue .item")) {
      item.inert = !fresh.getElementById(item.id);
      item.classList.toggle("gone", item.inert);
      if (item.inert) item.querySelector("input")?.removeAttribute("name");
    }
    for (const row of fresh.querySelectorAll(".items > li")) {
      const list = byId(row.parentElement.id);
      if (!byId(row.id) && list?.getBoundingClientRect().bottom > pointer.y) list.append(row.cloneNode(true));
    }
    byId("queue-held").hidden = itemIds(document) === itemIds(fresh);
    document.title = fresh.title;
    restoreFocus();
    document.dispatchEvent(new Event("countersign:changed"));
  };

  document.addEventListener("htmx:before:swap", (event) => {
    const { response, text } = event.detail.ctx;
    byId("queue-lost").hidden = response.status === 200;
    held = Boolean(pointing());
    selected = boxes(":checked").map((box) => box.value);
    rememberFocus();
    if (response.status !== 200 || held) event.preventDefault();
    if (response.status === 200 && held) updateInPlace(new DOMParser().parseFromString(text, "text/html"));
  });
  document.addEventListener("htmx:after:swap", () => {
    for (const box of boxes()) box.checked = selected.includes(box.value);
    byId("queue-held").hidden = true;
    restoreFocus();
    document.dispatchEvent(new Event("countersign:changed"));
  });
  document.addEventListener("countersign:signal", refresh);
  for (const type of ["countersign:lost", "htmx:error"]) document.addEventListener(type, () => (byId("queue-lost").hidden = false));

  document.addEventListener("change", ({ target }) => target.matches(".filters input") && target.form.requestSubmit());
  document.addEventListener("click", ({ target }) => {
    if (!target.matches("[data-select-all]")) return;
    const checked = boxes(":not(:checked)").length > 0;
    for (const box of boxes()) box.checked = checked;
  });
}
