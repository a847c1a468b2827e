
// An open page keeps up with pauses and outcomes. A call that could be approved never changes under the reader: the
// button is disabled instead, until the page is loaded again.
if (document.getElementById("following")) {
  const byId = (id) => document.getElementById(id);
  const approving = "button:is([value=approve], [value=grant], [data-approves])";
  const reactionTime = 500; // milliseconds

  // read gives nothing if the page was replaced meanwhile, or is about to be by a decision's answer.
  const read = async (address, shown) => {
    const response = await fetch(address, { headers: { "HX-Request": "true" } });
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    return response.ok && shown.isConnected && !document.querySelector("[aria-busy=true]") ? page : null;
  };

  let settling;
  const moved = () => {
    const main = document.querySelector("main");
    main.classList.add("just-moved");
    clearTimeout(settling);
    settling = setTimeout(() => main.classList.remove("just-moved"), reactionTime);
    document.dispatchEvent(new Event("countersign:changed"));
  };

  const repeatPauses = () => {
    const note = byId("paused-note");
    if (!note) return;
    const pauses = [...document.querySelectorAll(".banner.pause strong")].map((pause) => pause.textContent.trim());
    note.textContent = pauses.length > 0 ? `${pauses.join(" ")} Approved calls are held until Resume.` : "";
    note.hidden = pauses.length === 0;
  };
  repeatPauses();

  const showPauses = (shown, fresh) => {
    if (shown.dataset.pauses === fresh.dataset.pauses) return;
    if (shown.contains(document.activeElement)) document.querySelector("main").focus({ preventScroll: true });
    for (const banner of shown.querySelectorAll(".banner")) banner.remove();
    shown.prepend(...fresh.querySelectorAll(".banner"));
    shown.dataset.pauses = fresh.dataset.pauses;
    repeatPauses();
    moved();
  };

  const element = (html) => document.createRange().createContextualFragment(html).firstElementChild;

  // A page with no bar says in a toast that it is out of date.
  const staleNotice = () => {
    const toast = `<div class="toast" role="alert"><p id="decision-stale">This action has changed. <a href="">Reload</a></p></div>`;
    if (!byId("decision-stale")) document.querySelector("main").append(element(toast));
    return byId("decision-stale");
  };

  const withdrawOffer = (call) => {
    const notice = staleNotice();
    notice.hidden = false;
    notice.tabIndex = -1;
    if (document.activeElement.matches(approving)) notice.focus();
    for (const button of document.querySelectorAll(approving)) button.disabled = true;
    const note = byId(`changed-${call.value}`);
    if (note) {
      note.textContent = call.dataset.state === "blocked" ? "This call has changed." : `This call is now ${call.dataset.state}.`;
      note.hidden = false;
    }
    moved();
  };

  // What the person was writing moves to the new page: into the same field if it has one, and otherwise to the top.
  const keepNote = (note, main) => {
    const same = main.querySelector("textarea");
    if (same?.name && note.name && same.placeholder === note.placeholder) return same.replaceWith(note);
    const kept = element(`<label id="kept-note" class="panel panel-body reading field"><span>Your note, which was not recorded</span></label>`);
    note.removeAttribute("name");
    note.required = false;
    kept.append(note);
    main.prepend(kept);
  };

  const replacePage = (page) => {
    const [old, main, focused] = [document.querySelector("main"), page.querySelector("main"), document.activeElement];
    const hadFocus = old.contains(focused);
    const note = old.querySelector("textarea");
    if (note?.value || note === focused) keepNote(note, main);
    old.replaceWith(main);
    if (hadFocus) (focused.isConnected ? focused : (byId(focused.id) ?? main)).focus({ preventScroll: true });
    if (hadFocus) byId("kept-note")?.scrollIntoView({ block: "nearest" });
    moved();
  };

  // Parts that are marked data-follows, such as the votes so far, say nothing of what is approved.
  const replaceParts = (page) => {
    for (const part of page.querySelectorAll("[data-follows]")) byId(part.id)?.replaceWith(part);
    moved();
  };

  const showCalls = async (shown, fresh) => {
    const before = (call) => shown.querySelector(`data[value="${call.value}"]`).dataset;
    const changed = [...fresh.querySelectorAll("data")].filter((call) => call.dataset.revision !== before(call).revision);
    if (changed.length === 0) return;
    const withdrawn = changed.filter((call) => call.dataset.offer !== before(call).offer);
    if ("outcomes" in shown.dataset) {
      const page = await read(shown.dataset.address, shown).catch(() => null);
      if (page && !page.querySelector(approving)) return replacePage(page);
      if (!page && (withdrawn.length === 0 || !shown.isConnected)) return;
      if (withdrawn.length === 0) replaceParts(page);
    }
    withdrawn.forEach(withdrawOffer);
    for (const call of changed) before(call).revision = call.dataset.revision;
  };

  const catchUp = async () => {
    const shown = byId("following");
    const fresh = (await read(shown.dataset.source, shown))?.getElementById("following");
    if (!fresh) return;
    showPauses(shown, fresh);
    await showCalls(shown, fresh);
  };

  // One reading at a time, and at most one more in line. The next signal makes up for one that fails.
  let reading = Promise.resolve();
  let queued = false;
  const follow = () => {
    if (queued) return;
    queued = true;
    reading = reading.then(() => {
      queued = false;
      return catchUp().catch(() => {});
    });
  };
  for (const type of ["countersign:signal", "countersign:changed", "countersign:failed"]) document.addEventListener(type, follow);

  // Reload keeps the note.
  const noteKey = () => `countersign-note ${location.pathname}`;
  document.addEventListener("click", ({ target }) => {
    if (target.matches("#decision-stale a")) sessionStorage.setItem(noteKey(), document.querySelector("textarea")?.value ?? "");
  });
  const written = sessionStorage.getItem(noteKey());
  sessionStorage.removeItem(noteKey());
  if (written && document.querySelector("textarea")) document.querySelector("textarea").value = written;
}
