// Draws one polygon over a plot, with a mouse, pen or finger. Points are in the plot's pixels.

const SIZE = 256;
const REACH_PX = { mouse: 9, pen: 12, touch: 20 }; // How near a corner takes hold of it.
const DRAG_FROM_PX = 8;

const clamp = (value) => Math.min(Math.max(value, 0), SIZE);
const distance = ([x0, y0], [x1, y1]) => Math.hypot(x1 - x0, y1 - y0);

// Drops the corner that matters least, until every one matters and few enough are left.
function simplified(path, most) {
  const points = [...path];
  const area = ([x, y], index) => {
    const [[x0, y0], [x1, y1]] = [points.at(index - 1), points[(index + 1) % points.length]];
    return Math.abs((x0 - x) * (y1 - y) - (x1 - x) * (y0 - y)) / 2;
  };
  while (points.length > 3) {
    const areas = points.map(area);
    const least = Math.min(...areas);
    if (least > 12 && points.length <= most) break;
    points.splice(areas.indexOf(least), 1);
  }
  return points;
}

// `onChange` gets the corners after each gesture. The result shows any corners that it is given.
export function sketchOn(svg, mostCorners, onChange) {
  let corners = [];
  let gesture = null;

  function paint(points, withHandles = true) {
    svg.querySelector("polygon").setAttribute("points", points.join(" "));
    const handles = (withHandles ? points : []).map(([cx, cy]) => {
      const circle = document.createElementNS(svg.namespaceURI, "circle");
      for (const [name, value] of Object.entries({ cx, cy, r: 3 })) circle.setAttribute(name, value);
      return circle;
    });
    svg.querySelector("g").replaceChildren(...handles);
  }

  function place({ clientX, clientY }) {
    const { x, y } = new DOMPoint(clientX, clientY).matrixTransform(svg.getScreenCTM().inverse());
    return [clamp(x), clamp(y)];
  }

  const onScreen = (from, to) => distance(from, to) * svg.getScreenCTM().a;

  svg.addEventListener("pointerdown", (event) => {
    if (!event.isPrimary || event.button !== 0) return;
    const start = place(event);
    const gaps = corners.map((corner) => onScreen(corner, start));
    const nearest = Math.min(...gaps);
    const held = nearest <= (REACH_PX[event.pointerType] ?? REACH_PX.mouse) ? gaps.indexOf(nearest) : -1;
    gesture = { held, path: [start], dragged: false };
    svg.setPointerCapture(event.pointerId);
  });

  svg.addEventListener("pointermove", (event) => {
    if (!gesture || !event.isPrimary) return;
    const here = place(event);
    gesture.dragged ||= onScreen(gesture.path[0], here) > (gesture.held < 0 ? DRAG_FROM_PX : 2);
    if (!gesture.dragged) return;
    gesture.path.push(here);
    if (gesture.held < 0) paint(gesture.path, false);
    else paint(corners.with(gesture.held, here));
  });

  svg.addEventListener("pointerup", (event) => {
    if (!gesture || !event.isPrimary) return;
    const { held, path, dragged } = gesture;
    gesture = null;
    if (held < 0) onChange(dragged ? simplified(path, mostCorners) : [...corners, path[0]]);
    else if (dragged) onChange(corners.with(held, path.at(-1)));
  });

  svg.addEventListener("pointercancel", () => {
    gesture = null;
    paint(corners);
  });

  return (points) => {
    corners = points;
    if (!gesture) paint(corners);
  };
}

// Between a plot's pixels, which run downwards, and the units of its two axes.
export function scaleOf([left, right], [bottom, top]) {
  const rounded = (value) => Number(value.toFixed(3));
  return {
    toPixels: ([x, y]) => [(SIZE * (x - left)) / (right - left), (SIZE * (top - y)) / (top - bottom)],
    toUnits: ([x, y]) => [left + (x * (right - left)) / SIZE, top - (y * (top - bottom)) / SIZE].map(rounded),
  };
}
