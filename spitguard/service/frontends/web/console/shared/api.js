// Asking the service. The token is sent as a header and never as a cookie, so no other site can use it.

const KEY = "spitguard-token";

export class SignedOut extends Error {}

export const hasToken = () => localStorage.getItem(KEY) !== null;
export const keepToken = (token) => localStorage.setItem(KEY, token);
export const dropToken = () => localStorage.removeItem(KEY);

async function ask(path, options) {
  const response = await fetch(path, options);
  const reply = await response.json();
  if (!response.ok) throw new (response.status === 401 ? SignedOut : Error)(reply.error);
  return reply;
}

const headers = () => ({ Authorization: `Bearer ${localStorage.getItem(KEY)}`, "Content-Type": "application/json" });

export const get = (path, query = {}) => ask(`v1/${path}?${new URLSearchParams(query)}`, { headers: headers() });

export const post = (path, body) =>
  ask(`v1/${path}`, { method: "POST", headers: headers(), body: JSON.stringify(body) });

export async function redeem(code) {
  keepToken((await ask("sign-in", { method: "POST", body: code })).token);
}
