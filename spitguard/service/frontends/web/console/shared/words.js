// How figures and results are spelt.

export const RESULTS = {
  rang: "Rang",
  testing: "In a test",
  passed: "Passed a test",
  stopped: "Stopped",
  blocked: "Blocked",
};

export const count = (number) => number.toLocaleString();

export const percent = (share) => `${Math.round(100 * share)}%`;

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const fieldName = (key) => key.replaceAll("_", " ");

export function when(at) {
  const date = new Date(1000 * at);
  if (date.toDateString() === new Date().toDateString()) return date.toLocaleTimeString();
  return date.toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
}

export function length(seconds) {
  if (seconds < 90) return `${Math.round(seconds)} s`;
  return seconds < 5400 ? `${Math.round(seconds / 60)} min` : `${(seconds / 3600).toFixed(1)} h`;
}
