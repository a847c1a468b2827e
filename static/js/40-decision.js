
// A decision is posted from here so that, if the request fails, the action stays on the screen with the error.
if (document.getElementById("decision")) {
  let deciding = false;

  const show = async (response) => {
    const answer = new DOMParser().parseFromString(await response.text(), "text/html");
    if (!answer.getElementById("decision")) {
      throw new Error(answer.querySelector("main .empty p")?.textContent ?? `The server answered with status ${response.status}.`);
    }
    document.querySelector("main").replaceWith(answer.querySelector("main"));
    document.dispatchEvent(new Event("countersign:changed"));
  };

  const post = async (form, button) => {
    const body = new URLSearchParams(new FormData(form, button));
    await show(await fetch(form.action, { method: "POST", body, keepalive: true }));
    document.querySelector("main").focus();
    scrollTo(0, 0);
    deciding = false;
  };

  document.addEventListener("submit", (event) => {
    // A button with an address of its own leads to another page.
    if (event.target.id !== "decision" || event.submitter.matches("[formaction], [formmethod=dialog]")) return;
    event.preventDefault();
    if (deciding) return;
    deciding = true;
    const [button, problem] = [event.submitter, document.getElementById("decision-problem")];
    button.ariaBusy = "true";
    problem.textContent = "";
    problem.focus({ preventScroll: true }); // if this fails, no later key presses the button again
    post(event.target, button).catch((error) => {
      deciding = false;
      button.ariaBusy = null;
      document.dispatchEvent(new Event("countersign:failed"));
      const noAnswer = "No answer came, so your decision may not be recorded. It is safe to try again.";
      problem.textContent = error instanceof TypeError ? noAnswer : error.message;
    });
  });
}
