
// On a phone the reasons are far from the bar, so the first press of Deny opens them and the second denies.
{
  const onPhone = matchMedia("(max-width: 640px), (max-height: 440px)");
  const openReasons = (event) => {
    const form = event.target.closest(".action-bar [value=deny]")?.form;
    if (!form || !onPhone.matches || form.classList.contains("denying")) return;
    if (form.elements.note.value || form.querySelector("[name=reason]:checked")) return;
    event.preventDefault();
    form.classList.add("denying");
    form.querySelector("[name=reason]").focus({ preventScroll: true });
    form.querySelector(".decision-fields").scrollIntoView({ block: "end" });
  };
  document.addEventListener("click", openReasons);
}
