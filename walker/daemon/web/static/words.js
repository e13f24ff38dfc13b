// Numbers, times and addresses, as people read them.

export const UNITS = { seconds: 1, minutes: 60, hours: 3600, days: 86400 };

export const number = value => value.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const moment = text => new Date(text).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
export const sentence = text => text.charAt(0).toUpperCase() + text.slice(1);

export function size(bytes) {
  if (bytes < 1e3) return `${bytes} B`;
  const [scale, unit] = bytes >= 1e9 ? [1e9, "GB"] : bytes >= 1e6 ? [1e6, "MB"] : [1e3, "kB"];
  return `${(bytes / scale).toFixed(1)} ${unit}`;
}

// The count and the name of the largest unit that divides it. One day reads better as 24 hours.
export function inUnits(seconds) {
  const fits = name => seconds % UNITS[name] === 0 && seconds >= UNITS[name] * (name === "days" ? 2 : 1);
  const unit = Object.keys(UNITS).findLast(fits) ?? "seconds";
  return [seconds / UNITS[unit], unit];
}

export function duration(seconds) {
  const [count, unit] = inUnits(seconds);
  return counted(count, unit.slice(0, -1));
}

// Decodes the letters in any URL in `text`. What is invisible, or could reorder its neighbours, stays escaped.
export function readable(text) {
  return text.replace(/(?:%[89a-f][0-9a-f])+|(?<=\/\/[\w.-]*)(?<![\w-])xn--[a-z0-9-]+/gi, found => {
    try {
      const decoded = found.startsWith("%") ? decodeURIComponent(found) : fromPunycode(found);
      return decoded.replace(/[\p{C}\p{Z}]/gu, encodeURIComponent);
    } catch {
      return found;
    }
  });
}

// RFC 3492. A browser can only encode, which serves to check the result.
function fromPunycode(label) {
  const cut = label.lastIndexOf("-");
  const points = [...label.slice(4, Math.max(4, cut))].map(each => each.codePointAt(0));
  const digits = [...label.slice(cut + 1)].map(each => (parseInt(each, 36) + 26) % 36);
  for (let point = 128, index = 0, bias = 72, damping = 700; digits.length; damping = 2) {
    const start = index;
    for (let weight = 1, k = 36; ; k += 36) {
      const [digit, threshold] = [digits.shift() ?? 0, Math.min(26, Math.max(1, k - bias))];
      index += digit * weight;
      if (digit < threshold) break;
      weight *= 36 - threshold;
    }
    let delta = Math.floor((index - start) / damping);
    delta += Math.floor(delta / (points.length + 1));
    for (bias = 0; delta > 455; bias += 36) delta = Math.floor(delta / 35);
    bias += Math.floor((36 * delta) / (delta + 38));
    point += Math.floor(index / (points.length + 1));
    index %= points.length + 1;
    points.splice(index++, 0, point);
  }
  const decoded = String.fromCodePoint(...points);
  return new URL(`http://${decoded}`).host === label ? decoded : label;
}
