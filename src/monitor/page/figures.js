// Writes figures for people to read.

export const count = (number) => Math.round(number).toLocaleString("en-US");

export function rate(number) {
  if (number === null) return "–";
  if (number > 0 && number < 0.1) return "< 0.1";
  return number > 0 && number < 10 ? number.toFixed(1) : count(number);
}

export function percent(share) {
  if (share === null) return "–";
  return share > 0 && share < 0.01 ? "< 1%" : `${count(share * 100)}%`;
}

export function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), units.length - 1);
  const number = bytes / 1024 ** power;
  return `${number.toFixed(power > 0 && number < 10 ? 1 : 0)} ${units[power]}`;
}

export function duration(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 2 : 0)} ms`;
  if (seconds < 90) return `${seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  if (seconds < 5400) return `${Math.round(seconds / 60)} min`;
  return `${(seconds / 3600).toFixed(1)} h`;
}

export const lag = (seconds) => (seconds === null ? "–" : seconds === 0 ? "none" : duration(seconds));
