// Lays the report out. Names reach the page only as text nodes.
'use strict';

const report = JSON.parse(document.getElementById('results').textContent);
const timed = report.results.filter(row => row.time);
const distinct = values => [...new Set(values)];
const valuesOf = key => distinct(timed.map(row => row[key]).filter(value => value !== null));
const protocols = distinct(report.results.map(row => row.protocol));
const sum = counts => Object.values(counts).reduce((total, count) => total + count, 0);
const moved = ({bytes}) => bytes.host_to_device + bytes.device_to_host + bytes.device_to_device;
const sizeText = bytes => amount(sizeUnits, bytes);
const timeText = seconds => seconds ? amount(timeUnits, seconds) : '0';
const nameOf = row => row.protocol + (row.status === 'different output' ? ' (different output)' : '');
const timeTitle = rows => distinct(rows.map(row => row.timing)).join(' or ');

const dimensions = {
  devices: {title: 'devices', text: String},
  block_size: {title: 'block size', text: sizeText},
  rolling_size: {title: 'rolling size', text: String},
};

// A figure varies one thing, and holds the others at these values.
const held = {
  devices:
      timed.find(row => (row.device_count ?? 0) === largest(timed.map(row => row.device_count)))?.devices,
  block_size: valuesOf('block_size').find(size => size === 2 << 20) ?? valuesOf('block_size')[0],
  rolling_size: valuesOf('rolling_size').find(size => size === 'auto') ?? valuesOf('rolling_size')[0],
};
const heldKeys = varied => Object.keys(held).filter(key => key !== varied && held[key] !== undefined);
const rowsVarying = varied =>
    timed.filter(row => heldKeys(varied).every(key => [null, held[key]].includes(row[key])));
const heldText = varied =>
    heldKeys(varied).map(key => `${dimensions[key].title} ${dimensions[key].text(held[key])}`).join(', ');

function element(name, properties, ...children) {
  const node = Object.assign(document.createElement(name), properties);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

const note = text => element('p', {className: 'note'}, text);
const section = (id, title, ...content) => element('section', {id}, element('h2', {}, title), content);
const side = (...figures) => element('div', {className: 'side'}, figures);

function figure(name, svg, caption) {
  const href =
      'data:image/svg+xml;charset=utf-8,' + encodeURIComponent(new XMLSerializer().serializeToString(svg));
  svg.setAttribute('aria-label', caption);
  const link = element('a', {href, download: `${name}.svg`}, 'Save as SVG');
  return element('figure', {style: `max-width: ${svg.getAttribute('width')}px`}, svg,
      element('figcaption', {}, caption, ' ', link));
}

// columns: [[title, text of a row, class]]
function table(columns, rows) {
  const line = (cell, text) =>
      columns.map(column => element(cell, {className: column[2] ?? ''}, String(text(column) ?? '–')));
  const isMarked = row => !['ok', 'output varies', undefined].includes(row.status);
  return element('div', {className: 'table'},
      element('table', {}, element('tr', {}, line('th', ([title]) => title)),
          rows.map(row => element('tr', {className: isMarked(row) ? 'marked' : ''},
                       line('td', ([, text]) => text(row))))));
}

const counterColumns = [
  ['to devices', row => row.bytes && sizeText(row.bytes.host_to_device)],
  ['to host', row => row.bytes && sizeText(row.bytes.device_to_host)],
  ['between', row => row.bytes && sizeText(row.bytes.device_to_device)],
  ['copies', row => row.copies && sum(row.copies)],
  ['faults', row => row.faults && sum(row.faults)],
  ['stalled', row => row.seconds && timeText(row.seconds.faults + row.seconds.waits)],
];

function results() {
  const spread = ({runs, time}) =>
      runs > 1 && time ? `±${(50 * (time.max - time.min) / time.median).toFixed(1)}%` : null;
  const status = row => row.status + (row.detail && `: ${row.detail}`);
  return section('table', 'Results',
      table(
          [
            ['protocol', row => shortened(row.protocol), 'word'],
            ['devices', row => row.devices, 'word'],
            ['block', row => sizeText(row.block_size)],
            ['rolling', row => row.rolling_size],
            ['time', row => row.time && timeText(row.time.median)],
            ['spread', spread],
            ...counterColumns,
            ['ratio', row => row.ratio?.toFixed(2)],
            ['status', status, 'name'],
            ...valuesOf('timing').filter(Boolean).length > 1 ? [['time is', row => row.timing, 'name']] : [],
          ],
          report.results),
      report.notes.map(note));
}

function choices() {
  const lists = Object.keys(held).filter(key => valuesOf(key).length > 1).map(key => {
    const onchange = event => {
      held[key] = valuesOf(key)[event.target.selectedIndex];
      document.getElementById('figures').replaceWith(heldFigures());
    };
    const options = valuesOf(key).map(
        value => element('option', {selected: value === held[key]}, dimensions[key].text(value)));
    return element('label', {}, `${dimensions[key].title} `, element('select', {onchange}, options));
  });
  return lists.length > 0 && element('p', {id: 'choices'}, 'Where a figure does not vary them:', lists);
}

function timeByCause() {
  const rows = rowsVarying().filter(row => row.seconds);
  if (rows.length === 0) return note('No run with these settings has counters.');
  const causes = {
    faults: 'page faults',
    waits: 'syncs and copies',
    launches: 'launch calls',
    other_calls: 'other calls'
  };
  const parts =
      Object.entries(causes).map(([key, name]) => ({name, values: rows.map(row => row.seconds[key])}));
  const own =
      rows.map((row, index) => Math.max(0, row.seconds.total - sum(parts.map(part => part.values[index]))));
  parts.push({name: 'the program\'s own', values: own, colour: '#bbbbbb'});
  const phases = rows.flatMap(row => (row.phases ?? []).map(phase => ({...phase, protocol: row.protocol})));
  return [
    figure('time', stackedBars(rows.map(nameOf), parts, timeTitle(rows), timeUnits),
        `Where the program's threads spent the median run; ${
            heldText()}. A fault or a sync also waits for kernels.`),
    phases.length > 0 &&
        table(
            [
              ['protocol', phase => shortened(phase.protocol), 'word'],
              ['phase', phase => phase.name, 'name'], ['time', phase => timeText(phase.seconds.total)],
              ...counterColumns
            ],
            phases),
  ];
}

function traffic() {
  const rows = rowsVarying().filter(row => row.bytes);
  if (rows.length === 0) return note('No run with these settings has counters.');
  const ways = {
    host_to_device: 'to devices',
    device_to_host: 'to the host',
    device_to_device: 'between devices'
  };
  const parts = Object.entries(ways).map(([key, name]) => ({name, values: rows.map(row => row.bytes[key])}));
  return figure('traffic', stackedBars(rows.map(nameOf), parts, 'data moved', sizeUnits),
      `Data moved each way; ${heldText()}.`);
}

// A line for each protocol. Times of different kinds are not joined.
function linesOf(rows, pointOf) {
  const hasKinds = distinct(rows.map(row => row.timing)).length > 1;
  const lineName = row => nameOf(row) + (hasKinds ? `, ${row.devices.split(':')[0]}` : '');
  return distinct(rows.map(lineName)).map(name => {
    const members = rows.filter(row => lineName(row) === name);
    return {
      name,
      style: protocols.indexOf(members[0].protocol),
      points: members.map(row => pointOf(row, members))
    };
  });
}

function sweep(key, rows, x, counters) {
  const curve = (name, title, units, point, caption) => figure(`${name}-by-${key}`,
      curves(linesOf(rows, row => ({x: x.of(row), ...point(row)})), x, {title, units}),
      `${caption}; ${heldText(key)}.`);
  return [
    curve('time', timeTitle(rows), timeUnits, ({time}) => ({y: time.median, low: time.min, high: time.max}),
        'Median time, with the least and the most'),
    rows.every(row => row.bytes) &&
        [
          curve('traffic', 'data moved', sizeUnits, row => ({y: moved(row)}), 'Data moved, all ways'),
          counters && curve('faults', 'page faults', noUnits, row => ({y: sum(row.faults)}), 'Page faults'),
        ],
  ];
}

function sweeps() {
  const figures = ['block_size', 'rolling_size'].flatMap(key => {
    const rows = rowsVarying(key).filter(row => row[key] !== null);
    if (distinct(rows.map(row => row[key])).length < 2) return [];
    const auto = 4 * largest(rows.map(row => row[key] === 'auto' ? 0 : row[key]));  // its place on the axis
    const x = {
      title: dimensions[key].title,
      of: row => row[key] === 'auto' ? auto : row[key],
      text: value => value === auto ? 'auto' : dimensions[key].text(value)
    };
    return side(sweep(key, rows, x, true));
  });
  return figures.length > 0 ? figures : note('These need several --block-sizes or --rolling-sizes.');
}

function scaling() {
  const rows = rowsVarying('devices').filter(row => row.device_count && row.time.median > 0);
  const counts = distinct(rows.map(row => row.device_count)), fewest = Math.min(...counts);
  if (counts.length < 2) return note('This needs several --devices, such as 1,2,4.');
  const x = {title: 'devices', of: row => row.device_count, text: String};
  const baseOf = row => rows.find(
      base => base.device_count === fewest && base.protocol === row.protocol && base.timing === row.timing);
  const lines = linesOf(
      rows.filter(baseOf), row => ({x: row.device_count, y: baseOf(row).time.median / row.time.median}));
  lines.push({name: 'linear', points: counts.map(count => ({x: count, y: count / fewest}))});
  return side(
      figure('speed-up', curves(lines, x, {title: `speed-up in ${timeTitle(rows)}`, units: noUnits, base: 2}),
          `Each protocol against itself on ${fewest} device${fewest > 1 ? 's' : ''}; ${
              heldText('devices')}.`),
      sweep('devices', rows, x, false));
}

const heldFigures = () => element('div', {id: 'figures'}, section('time', 'Time by cause', timeByCause()),
    section('traffic', 'Traffic', traffic()), section('sweeps', 'Sweeps', sweeps()),
    section('scaling', 'Scaling over devices', scaling()));

const traced = report.results.filter(row => row.trace);
const tracedList = key => traced.flatMap(row => (row.trace[key] ?? []).map(entry => ({...entry, row})));

function causesAndKernels() {
  const causes = tracedList('causes').filter(cause => cause.bytes > 0), kernels = tracedList('kernels');
  const parts = distinct(causes.map(cause => cause.name)).map(name => ({
    name,
    values: traced.map(row => causes.find(cause => cause.row === row && cause.name === name)?.bytes ?? 0),
  }));
  const settingsOf = row => `${row.devices} with ${sizeText(row.block_size)} blocks`;
  const timeUnder = row => name => {
    const kernel = kernels.find(kernel => kernel.row === row && kernel.name === name);
    return kernel && timeText(kernel.seconds);
  };
  return [
    note(`What follows is from one more run of each protocol, traced, on ${
        distinct(traced.map(settingsOf)).join(' or ')}.`),
    parts.length > 0 &&
        figure('causes', stackedBars(traced.map(nameOf), parts, 'data moved', sizeUnits), 'Why data moved.'),
    kernels.length > 0 &&
        [
          table(
              [
                ['kernel', name => name, 'name'],
                ['launches', name => kernels.find(kernel => kernel.name === name).launches],
                ...traced.map(row => [shortened(row.protocol), timeUnder(row)]),
              ],
              distinct(kernels.map(kernel => kernel.name))),
          note(`Kernels' ${timeTitle(traced)}.`)
        ],
  ];
}

// An allocation's maps under each protocol stand side by side.
function maps() {
  const groups = new Map();
  const mapped = tracedList('allocations').filter(entry => entry.map?.length > 0);
  for (const entry of mapped.sort((a, b) => a.map[0].time - b.map[0].time)) {
    const keyOf = twin => JSON.stringify([entry.site, entry.size, twin]);
    let twin = 0;  // one line may make many of one size
    while (groups.get(keyOf(twin))?.some(other => other.row === entry.row)) ++twin;
    groups.set(keyOf(twin), [...groups.get(keyOf(twin)) ?? [], entry]);
  }
  if (groups.size === 0) return note('The traced runs had no allocation to show.');
  return [...groups.values()]
      .sort((a, b) => b[0].size - a[0].size)
      .map((entries, index) => [element('h3', {},
                                    `Allocation ${index + 1}: ${sizeText(entries[0].size)}, from ${
                                        entries[0].site}`),
               side(entries.map(({row, ...allocation}) =>
                                    figure(`allocation-${index + 1}-${row.protocol.replace(/\W+/g, '-')}`,
                                        holderMap(allocation, row.trace.seconds?.total ?? 0, row.timing,
                                            shortened(nameOf(row), 50)),
                                        `Who held a valid copy. Moved: ${
                                            sizeText(moved(allocation))}; bounces: ${allocation.bounces}.`))),
  ]);
}

const command = report.command.join(' ');
document.title = `adsm compare: ${command}`;
document.querySelector('main').append(
    element('div', {}, element('h1', {}, 'adsm compare ', element('code', {}, command)), note([
      timed.length > 0 && `Times are ${timeTitle(timed)}`, `runs of each configuration: ${report.repeat}`,
      ...Object.entries(report.settings).map(([name, value]) => `${name}=${value}`), `adsm ${report.version}.`
    ].filter(Boolean).join('; ')),
        results(), element('div', {}, choices(), heldFigures()), traced.length > 0 && [
          section('causes', 'Copies and kernels', causesAndKernels()),
          section('maps', 'Allocations over time', maps())
        ]));
