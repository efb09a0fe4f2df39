// Chart.js draws on a canvas. This stands in for one and records SVG, which a paper can take at any size.
'use strict';

class SvgCanvas {
  static ruler = document.createElement('canvas').getContext('2d');

  constructor(width, height) {
    Object.assign(this, {width, height, canvas: this, saved: [], path: ''});
    Object.assign(
        this, {matrix: new DOMMatrix(), dash: [], lineWidth: 1, textAlign: 'left', textBaseline: 'middle'});
    this.svg = this.make('svg', {width, height, viewBox: `0 0 ${width} ${height}`, role: 'img'});
  }

  make(name, attributes) {
    const node = document.createElementNS('http://www.w3.org/2000/svg', name);
    for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
    return node;
  }

  add(name, attributes) {
    if (!this.matrix.isIdentity) attributes.transform = this.matrix.toString();
    return this.svg.appendChild(this.make(name, attributes));
  }

  getContext() {
    return this;
  }
  clearRect() {
    this.svg.replaceChildren();
  }
  clip() {}  // the axes always span the data

  save() {
    const {matrix, dash, lineWidth, textAlign, textBaseline, font, fillStyle, strokeStyle} = this;
    this.saved.push({matrix, dash, lineWidth, textAlign, textBaseline, font, fillStyle, strokeStyle});
  }
  restore() {
    Object.assign(this, this.saved.pop());
  }
  setLineDash(dash) {
    this.dash = [...dash];
  }
  setTransform(...values) {
    this.matrix = new DOMMatrix(values);
  }
  resetTransform() {
    this.matrix = new DOMMatrix();
  }
  translate(x, y) {
    this.matrix = this.matrix.translate(x, y);
  }
  rotate(radians) {
    this.matrix = this.matrix.rotate(radians * 180 / Math.PI);
  }

  step(letter, ...numbers) {
    this.path += letter + numbers.map(number => +number.toFixed(2)).join(' ');
  }
  beginPath() {
    this.path = '';
  }
  closePath() {
    if (this.path) this.step('Z');
  }
  moveTo(x, y) {
    this.step('M', x, y);
  }
  lineTo(x, y) {
    this.step(this.path ? 'L' : 'M', x, y);
  }
  rect(x, y, width, height) {
    this.moveTo(x, y);
    this.step('l', width, 0, 0, height, -width, 0);
    this.closePath();
  }
  arc(x, y, radius, from, to) {
    const at = angle => [x + radius * Math.cos(angle), y + radius * Math.sin(angle)];
    this.lineTo(...at(from));
    for (const angle of [(from + to) / 2, to]) this.step('A', radius, radius, 0, 0, 1, ...at(angle));
  }

  fill() {
    if (this.path) this.add('path', {d: this.path, fill: this.fillStyle});
  }
  stroke() {
    if (!this.path) return;
    this.add('path', {
      d: this.path,
      fill: 'none',
      stroke: this.strokeStyle,
      'stroke-width': this.lineWidth,
      'stroke-dasharray': this.dash.join(' ') || 'none'
    });
  }
  fillRect(...box) {
    this.beginPath();
    this.rect(...box);
    this.fill();
  }
  strokeRect(...box) {
    this.beginPath();
    this.rect(...box);
    this.stroke();
  }

  measureText(text) {
    SvgCanvas.ruler.font = this.font;
    return SvgCanvas.ruler.measureText(text);
  }
  // With plain attributes, since the tools that turn SVG into PDF know few others.
  fillText(text, x, y) {
    const [, size, family] = this.font.match(/([\d.]+)px (.*)/);
    this.add('text', {
          x: x.toFixed(2),
          y: (y + size * ({top: 0.85, middle: 0.35, bottom: -0.2}[this.textBaseline] ?? 0)).toFixed(2),
          fill: this.fillStyle,
          'font-size': size,
          'font-family': family,
          'font-weight': this.font.includes('bold') ? 'bold' : 'normal',
          'text-anchor': {center: 'middle', right: 'end'}[this.textAlign] ?? 'start',
        })
        .textContent = String(text).replace(/[\0-\x1f\ufffe\uffff]/g, '?');  // which XML cannot hold
  }
}
