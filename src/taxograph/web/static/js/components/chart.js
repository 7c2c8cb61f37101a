// A line chart in SVG.

import { formatNumber } from "../format.js";

const HEIGHT = 260;
const MAX_WIDTH = 920;
const MARGIN = { top: 12, right: 20, bottom: 44, left: 46 };

function createSvgElement(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

/** Return about `count` round integers from 0 to at least `maximum`. */
function computeTicks(maximum, count) {
  const minStep = Math.max(maximum / count, 1);
  const magnitude = 10 ** Math.floor(Math.log10(minStep));
  const step = [1, 2, 5, 10].map((factor) => factor * magnitude).find((candidate) => candidate >= minStep);
  return Array.from({ length: Math.max(Math.ceil(maximum / step), 1) + 1 }, (_, index) => index * step);
}

/** Plot `points`, each with `x` and `y`. With `low`, `high` and `title`, a point has a band and a marker. */
export function createLineChart(points, { description, xTitle, yMaximum, yUnit = "" }) {
  const width = Math.min(innerWidth - 64, MAX_WIDTH);
  const xTicks = computeTicks(points.at(-1).x, width / 90);
  const yTicks = computeTicks(yMaximum, 5);
  const bottom = HEIGHT - MARGIN.bottom;
  const scaleX = (x) => MARGIN.left + (x / xTicks.at(-1)) * (width - MARGIN.left - MARGIN.right);
  const scaleY = (y) => bottom - (y / yTicks.at(-1)) * (bottom - MARGIN.top);
  const listCoordinates = (key) => points.map((point) => `${scaleX(point.x)},${scaleY(point[key])}`);
  const createText = (x, y, anchor, text) => createSvgElement("text", { x, y, "text-anchor": anchor }, text);

  const shapes = yTicks.flatMap((y) => [
    createSvgElement("line", { class: "grid", x1: MARGIN.left, x2: width - MARGIN.right, y1: scaleY(y), y2: scaleY(y) }),
    createText(MARGIN.left - 8, scaleY(y) + 4, "end", formatNumber(y) + yUnit),
  ]);
  shapes.push(...xTicks.map((x) => createText(scaleX(x), bottom + 18, "middle", formatNumber(x))));
  shapes.push(createText(scaleX(xTicks.at(-1) / 2), HEIGHT - 4, "middle", xTitle));
  shapes.push(createSvgElement("polyline", { class: "line", points: listCoordinates("y").join(" ") }));
  if ("low" in points[0]) {
    const outline = [...listCoordinates("high"), ...listCoordinates("low").reverse()];
    shapes.push(createSvgElement("polygon", { class: "band", points: outline.join(" ") }));
    for (const { x, y, title } of points) {
      shapes.push(createSvgElement("circle", { cx: scaleX(x), cy: scaleY(y), r: 4 }, createSvgElement("title", {}, title)));
    }
  }
  const attributes = { class: "chart", viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": description };
  return createSvgElement("svg", attributes, ...shapes);
}
