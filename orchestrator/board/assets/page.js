// Keeps the screen that the address names up to date. The server draws it; this only asks, and says when it cannot.

import { parsed, part, update } from './dom.js';
import { openDecision, openEnrolment } from './sign-off.js';

const PAUSE_MS = 400;
const PATIENCE_MS = 4000;

const main = part('main', HTMLElement);
const header = part('header', HTMLElement);
const lost = part('#lost', HTMLElement);
const themeButton = part('#theme', HTMLButtonElement);

let shown = { address: '', tag: '' };
/** @type {Date | undefined} */
let lastHeard;
let wake = () => {};

function address() {
  return location.hash.slice(1) || 'now';
}

/**
 * What tells one screen from another, as its filters do not.
 * @param {string} whole
 */
function subjectOf(whole) {
  const [screen, query] = whole.split('?');
  const naming = { gate: 'phase', node: 'host', nodes: 'rack' }[screen];
  return `${screen} ${naming ? new URLSearchParams(query).get(naming) : ''}`;
}

/** @param {string} why Empty once the board answers again. */
function sayLost(why) {
  const since = lastHeard ? ` What you see is from ${lastHeard.toISOString().slice(11, 19)} UTC, and may be wrong by now.` : '';
  const text = why && why + since;
  if (lost.textContent !== text) lost.textContent = text;
  lost.hidden = !why;
  document.body.classList.toggle('lost', Boolean(why));
  const verdict = why ? 'NOT LIVE' : header.querySelector('.verdict')?.textContent;
  document.title = [verdict, main.querySelector('h1')?.textContent, header.querySelector('.name')?.textContent]
    .filter(Boolean).join(' · ');
}

function markNavigation() {
  const screen = address().split('?')[0];
  for (const link of document.querySelectorAll('nav a')) {
    const isCurrent = link.getAttribute('href')?.split('?')[0] === `#${screen}` || link.getAttribute('data-also') === screen;
    link.setAttribute('aria-current', isCurrent ? 'page' : 'false');
  }
  const person = localStorage.getItem('person');
  part('nav a[href^="#waiting"]', HTMLAnchorElement).href = person ? `#waiting?${new URLSearchParams({ as: person })}` : '#waiting';
}

async function loadUnfolded() {
  for (const place of main.querySelectorAll('details[open] > [data-load]:empty')) {
    place.textContent = 'Reading the log…';
    try {
      const response = await fetch(place.getAttribute('data-load') ?? '');
      const text = await response.text();
      place.replaceChildren(...(response.ok ? parsed(text).childNodes : [text]));
    } catch {
      place.replaceChildren();
    }
  }
}

/**
 * @param {string} wanted
 * @param {string} html
 */
function draw(wanted, html) {
  const [freshHeader, freshMain] = parsed(html).children;
  const verdict = freshHeader.querySelector('.verdict')?.textContent;
  if (verdict !== header.querySelector('.verdict')?.textContent) {
    part('#announcement', HTMLElement).textContent = `The migration is ${verdict}`;
  }
  update(header, freshHeader);
  if (subjectOf(wanted) === subjectOf(shown.address)) {
    update(main, freshMain);
  } else {
    main.replaceChildren(...freshMain.childNodes);
    if (shown.address) main.focus({ preventScroll: true });
    scrollTo(0, 0);
  }
  markNavigation();
  loadUnfolded();
}

async function refresh() {
  const wanted = address();
  const patience = new AbortController();
  const timer = setTimeout(() => patience.abort(), PATIENCE_MS);
  try {
    const response = await fetch(`screens/${wanted}`, {
      signal: patience.signal,
      headers: wanted === shown.address ? { 'If-None-Match': shown.tag } : {},
    });
    const text = await response.text();
    if (!response.ok && response.status !== 304) {
      const isBoards = response.headers.get('Content-Type')?.startsWith('text/plain');
      sayLost(`Not live. ${isBoards ? text.trim() : `The way to the board is broken (${response.status}).`}`);
      return;
    }
    if (response.ok && wanted === address()) {
      draw(wanted, text);
      shown = { address: wanted, tag: response.headers.get('ETag') ?? '' };
    }
    lastHeard = new Date();
    sayLost('');
  } catch {
    sayLost('Not live: the connection to the board is lost. Still trying.');
  } finally {
    clearTimeout(timer);
  }
}

async function follow() {
  for (;;) {
    const asked = address();
    const paused = new Promise((resolve) => {
      wake = () => resolve(undefined);
      setTimeout(wake, PAUSE_MS);
    });
    await refresh();
    if (asked === address()) await paused;
  }
}

/** @param {Event} event */
function applyFilters(event) {
  const form = event.target instanceof Element ? event.target.closest('form') : null;
  if (!form?.dataset.address) return;
  event.preventDefault();
  const [screen, kept] = form.dataset.address.split('?');
  const query = new URLSearchParams(kept);
  for (const [name, value] of new FormData(form)) {
    if (value) query.set(name, String(value));
    if (name === 'as') localStorage.setItem('person', String(value));
  }
  location.hash = [screen, String(query)].filter(Boolean).join('?');
}

/** @param {string | null} theme Null for that of the device. */
function setTheme(theme) {
  const isDark = theme ? theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  document.documentElement.classList.toggle('dark', isDark);
  themeButton.textContent = isDark ? 'Light' : 'Dark';
}

themeButton.addEventListener('click', () => {
  localStorage.setItem('theme', document.documentElement.classList.contains('dark') ? 'light' : 'dark');
  setTheme(localStorage.getItem('theme'));
});
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => setTheme(localStorage.getItem('theme')));
part('#skip', HTMLButtonElement).addEventListener('click', () => main.focus());
addEventListener('hashchange', () => wake());
document.addEventListener('visibilitychange', () => wake());
main.addEventListener('change', applyFilters);
main.addEventListener('submit', applyFilters);
main.addEventListener('toggle', loadUnfolded, true);
main.addEventListener('click', (event) => {
  const button = event.target instanceof Element ? event.target.closest('button') : null;
  if (button?.dataset.decision) openDecision(JSON.parse(button.dataset.decision));
  if (button?.hasAttribute('data-enrol')) openEnrolment();
});

setTheme(localStorage.getItem('theme'));
follow();
