// The kinds of figure. Each returns an SVG element.
'use strict';

// Okabe and Ito's colours come first: colour-blind readers can tell them apart.
const colours = [
  '#0072b2', '#e69f00', '#009e73', '#d55e00', '#cc79a7', '#56b4e9', '#c9b800', '#332288', '#882255',
  '#117733', '#999933', '#aa4499', '#44aa99', '#661100', '#6699cc', '#ee8866'
];
const colourOf = index => colours[index % colours.length];
const markers = ['circle', 'rect', 'triangle', 'rectRot', 'crossRot', 'star'];

const sizeUnits = [[2 ** 40, 'TiB'], [2 ** 30, 'GiB'], [2 ** 20, 'MiB'], [2 ** 10, 'KiB'], [1, 'B']];
const timeUnits = [[1, 's'], [1e-3, 'ms'], [1e-6, 'µs']];
const noUnits = [[1, '']];
const unitFor = (units, value) => units.find(([size]) => value >= size) ?? units.at(-1);

function amount(units, value) {
  const [size, name] = unitFor(units, value);
  return `${+ (value / size).toPrecision(4)} ${name}`;
}

const axisTitle = (title, unit) => ({display: true, text: unit ? `${title}, in ${unit}` : title});
const largest = values => values.reduce((most, value) => Math.max(most, value ?? 0), 0);
const shortened = (text, length = 34) =>
    text.length > length ? '…' + [...text].slice(1 - length).join('') : text;

Object.assign(Chart.defaults, {animation: false, responsive: false, devicePixelRatio: 1, color: '#222'});
Object.assign(Chart.defaults.font, {family: 'Helvetica, Arial, sans-serif', size: 13});
Object.assign(Chart.defaults.scale.grid, {color: '#e6e6e6', borderColor: '#666'});
Object.assign(Chart.defaults.plugins.legend.labels, {boxWidth: 12});

function draw(width, height, chart) {
  const canvas = new SvgCanvas(width, height);
  chart.options.layout = {padding: {right: 14, top: 4}};
  const drawn = new Chart(canvas, {...chart, platform: Chart.BasicPlatform});
  const svg = canvas.svg.cloneNode(true);
  drawn.destroy();
  return svg;
}

// parts: [{name, values: one for each label, colour}]
function stackedBars(labels, parts, title, units) {
  const totals = labels.map((_, index) => parts.reduce((sum, part) => sum + part.values[index], 0));
  const [size, unit] = unitFor(units, largest(totals));
  const datasets = parts.map((part, index) => ({
    label: shortened(part.name, 60),
    data: part.values.map(value => value / size),
    backgroundColor: part.colour ?? colourOf(index),
  }));
  const afterDatasetsDraw = ({ctx, scales}) => {
    Object.assign(ctx, {
      font: `12px ${Chart.defaults.font.family}`,
      fillStyle: '#222',
      textAlign: 'left',
      textBaseline: 'middle'
    });
    totals.forEach((total, index) => ctx.fillText(total ? amount(units, total) : '0',
                       scales.x.getPixelForValue(total / size) + 5, scales.y.getPixelForValue(index)));
  };
  const legendLines = Math.ceil(datasets.reduce((width, set) => width + 30 + 7 * set.label.length, 0) / 620);
  return draw(720, 75 + 23 * legendLines + 34 * labels.length, {
    type: 'bar',
    data: {labels: labels.map(label => shortened(label)), datasets},
    plugins: [{afterDatasetsDraw}],
    options: {
      indexAxis: 'y',
      scales: {
        x: {
          stacked: true,
          title: axisTitle(title, unit),
          min: 0,
          suggestedMax: largest(totals) / size * 1.14 || 1
        },
        y: {stacked: true, grid: {display: false}, ticks: {autoSkip: false}},
      }
    },
  });
}

// lines: [{name, style: an index or none, points: [{x, y, low, high}]}]. The x axis is logarithmic.
function curves(lines, x, y) {
  const points = lines.flatMap(line => line.points);
  const most = largest(points.map(point => point.high ?? point.y));
  const least = Math.min(...points.map(point => point.low ?? point.y));
  const isLogarithmic = y.base !== undefined || (least > 0 && most > 30 * least);
  const [size, unit] = unitFor(y.units, isLogarithmic ? Math.sqrt(least * most) : most);
  const datasets =
      lines.map(({name, style, points}) =>
                    ({
                      label: shortened(name),
                      data: points.map(point => ({x: point.x, y: point.y / size})).sort((a, b) => a.x - b.x),
                      showLine: true,
                      segment: {},
                      borderWidth: 1.6,
                      pointStyle: markers[(style ?? 0) % markers.length],
                      ...style === undefined ?
                          {
                            borderColor: '#888',
                            backgroundColor: '#888',
                            borderDash: [5, 4],
                            pointRadius: 0,
                            pointStyle: 'line'
                          } :
                          {borderColor: colourOf(style), backgroundColor: colourOf(style), pointRadius: 3.5},
                    }));
  const beforeDatasetsDraw = ({ctx, scales}) => lines.forEach((line, index) => {
    Object.assign(ctx, {strokeStyle: datasets[index].borderColor, lineWidth: 1});
    ctx.beginPath();
    for (const point of line.points.filter(point => point.high > point.low)) {
      const across = scales.x.getPixelForValue(point.x);
      const [low, high] = [point.low, point.high].map(value => scales.y.getPixelForValue(value / size));
      for (const [left, top, right, bottom] of [[0, low, 0, high], [-3, low, 3, low], [-3, high, 3, high]]) {
        ctx.moveTo(across + left, top);
        ctx.lineTo(across + right, bottom);
      }
    }
    ctx.stroke();
  });
  const ticksAt = values => axis => {
    axis.ticks = values.map(value => ({value}));
  };
  const across = [...new Set(points.map(point => point.x))].sort((a, b) => a - b);
  const yAxis = {title: axisTitle(y.title, unit), min: 0, suggestedMax: most / size || 1};
  yAxis.title.text = yAxis.title.text.match(/\S.{0,33}(?=\s|$)|\S+/g);  // in lines no longer than the axis
  if (isLogarithmic) {
    const base = y.base ?? 10, powers = [];
    const power = value => Math.log2(value / size) / Math.log2(base);
    for (let step = Math.floor(power(least)); step <= Math.ceil(power(most)); ++step)
      powers.push(base ** step);
    Object.assign(yAxis, {
      type: 'logarithmic',
      min: powers[0],
      max: powers.at(-1),
      afterBuildTicks: ticksAt(powers),
      ticks: {callback: value => String(+value.toPrecision(6))}
    });
  }
  return draw(480, 340, {
    type: 'scatter',
    data: {datasets},
    plugins: [{beforeDatasetsDraw}],
    options: {
      plugins: {legend: {labels: {usePointStyle: true, boxWidth: 7, boxHeight: 7}}},
      scales: {
        x: {
          type: 'logarithmic',
          title: axisTitle(x.title),
          min: across[0] / 1.15,
          max: across.at(-1) * 1.15,
          afterBuildTicks: ticksAt(across),
          ticks: {callback: x.text, major: {enabled: false}}
        },
        y: yAxis,
      }
    },
  });
}

// A mask has bit 0 for the host, and bit 1 + i for device i. With the host too, a colour is paler.
function holderOf(mask) {
  if (mask === 0) return {name: 'no data', colour: '#f4f4f4', order: 99};
  if (mask === 1) return {name: 'host', colour: '#777777', order: -1};
  const device = Math.log2(mask >> 1), isOne = Number.isInteger(device);
  const name = isOne ? `GPU ${device}` : 'several GPUs', colour = isOne ? colourOf(device) : '#1a1a1a';
  const order = isOne ? device : 20;
  if (mask % 2 === 0) return {name, colour, order};
  const paler =
      isOne ? Chart.helpers.color(colour).mix(Chart.helpers.color('#fff'), 0.42).hexString() : '#c4bfd6';
  return {name: `host + ${name}`, colour: paler, order: order + 30};
}

// A row of the allocation's map holds until the next one.
function holderMap(allocation, endTime, timeTitle, heading) {
  const rows = allocation.map, end = Math.max(endTime, rows.at(-1).time) || 1;
  const [second, timeUnit] = unitFor(timeUnits, end), [byte, sizeUnit] = unitFor(sizeUnits, allocation.size);
  const boxes = new Map();  // by holder's name
  rows.forEach((row, index) => {
    const holders = row.holders.map(holderOf), slice = allocation.size / byte / holders.length;
    for (let first = 0, last = 1; first < holders.length; ++last) {
      const holder = holders[first];
      if (holders[last]?.name === holder.name) continue;
      if (!boxes.has(holder.name)) boxes.set(holder.name, {...holder, list: []});
      boxes.get(holder.name).list.push([
        row.time / second, (rows[index + 1]?.time ?? end) / second, first * slice, last * slice
      ]);
      first = last;
    }
  });
  const kinds = [...boxes.values()].sort((a, b) => a.order - b.order);
  const beforeDatasetsDraw = ({ctx, scales: {x, y}}) => kinds.forEach(kind => {
    ctx.fillStyle = kind.colour;
    ctx.beginPath();
    for (const [from, to, low, high] of kind.list) {
      const left = x.getPixelForValue(from), top = y.getPixelForValue(high);
      ctx.rect(left, top, x.getPixelForValue(to) - left, y.getPixelForValue(low) - top);
    }
    ctx.fill();
  });
  const axis = (title, max) => ({
    title,
    min: 0,
    max,
    grid: {drawOnChartArea: false, color: '#666'},
    ticks: {includeBounds: false, maxTicksLimit: 7}
  });
  return draw(480, 280 + 20 * Math.max(2, Math.ceil(kinds.length / 5)), {
    type: 'scatter',
    plugins: [{beforeDatasetsDraw}],
    data: {
      datasets:
          kinds.map(kind => ({label: kind.name, backgroundColor: kind.colour, borderWidth: 0, data: []}))
    },
    options: {
      plugins: {
        title: {display: true, text: heading, padding: 4},
        legend: {position: 'bottom', labels: {font: {size: 11}}}
      },
      scales: {
        x: axis(axisTitle(timeTitle, timeUnit), end / second),
        y: axis(axisTitle('offset', sizeUnit), allocation.size / byte)
      },
    },
  });
}
