import { keepToken } from "../shared/api.js";
import { card, el } from "../shared/dom.js";

export function signIn(problem, done) {
  const token = el("input", { type: "password", required: "", pattern: "\\s*[!-~]+\\s*", "aria-label": "Token", placeholder: "Token" });
  function onsubmit(event) {
    event.preventDefault();
    keepToken(token.value.trim());
    done();
  }
  return el("div", { class: "narrow" }, card("Sign in",
    problem && el("p", { class: "notice bad" }, problem),
    el("p", {}, "Run ", el("code", {}, "spitguard console"), " beside the service for a link that signs you in. ",
      "Or paste the token from the file ", el("code", {}, "token"), " in its state directory."),
    el("form", { class: "bar", onsubmit }, token, el("button", { class: "primary" }, "Sign in"))));
}
