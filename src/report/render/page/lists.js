// Small tools for lists. An item has a `start` and an `end`.

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const lengthOf = (item) => item.end - item.start;
const sumOf = (items, amountOf) => items.reduce((sum, item) => sum + amountOf(item), 0);
const maxOf = (items, amountOf) => items.reduce((most, item) => Math.max(most, amountOf(item)), 0);
const highest = (items, scoreOf) => [...items].sort((a, b) => scoreOf(b) - scoreOf(a));
const longest = (items) => highest(items, lengthOf);

function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

// The first position at which `isReached` holds. It must hold for all later ones too.
function firstWhere(items, isReached) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (isReached(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

// The position of the first item that starts at `time` or later.
const firstFrom = (items, time) => firstWhere(items, (item) => item.start >= time);
