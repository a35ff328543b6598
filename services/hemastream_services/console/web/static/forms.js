// A form is sent only while its session lasts. Otherwise it stays as typed, and says why.

const shownName = document.querySelector(".account .name");

// It blocks, because a submission can be stopped only before its handler returns.
function askForSession() {
  const request = new XMLHttpRequest();
  request.open("GET", "/api/session", false);
  try {
    request.send();
  } catch {
    return { status: 0 };
  }
  return { status: request.status, ...(request.status === 200 && JSON.parse(request.responseText)) };
}

function holdBack(event, ...explanation) {
  event.preventDefault();
  event.stopImmediatePropagation();
  const notice = Object.assign(document.createElement("p"), { id: "unsent", className: "notice danger", role: "alert" });
  notice.append(Object.assign(document.createElement("strong"), { textContent: "Not sent. " }), ...explanation);
  event.target.after(notice);
  notice.scrollIntoView({ block: "nearest" });
}

function checkSession(event) {
  const csrf = event.target.elements.csrf;
  if (!csrf) return;
  document.getElementById("unsent")?.remove();
  const session = askForSession();
  // A login in another tab has replaced the session with which this page was made.
  if (session.csrf) csrf.value = session.csrf;
  if (event.target.matches(".account")) return; // Logging out has nothing to lose.
  if (session.status === 401) {
    const link = Object.assign(document.createElement("a"), { href: "/login", target: "_blank", textContent: "Log in again in a new tab" });
    holdBack(event, "Your session has ended. ", link, ", then come back and send this again.");
  } else if (session.status !== 200) {
    holdBack(event, "The console cannot be reached just now. Try again.");
  } else if (session.name !== shownName.textContent) {
    shownName.textContent = session.name;
    holdBack(event, `This browser is now logged in as ${session.name}. Send it again only if that is you.`);
  }
}

document.addEventListener("submit", checkSession, { capture: true });

// A review has one diagnosis: typing one clears the list's, and choosing one clears the text.
document.addEventListener("input", ({ target }) => {
  const rival = { diagnosis: "other_diagnosis", other_diagnosis: "diagnosis" }[target.name];
  if (rival && target.value) target.form.elements[rival].value = "";
});
