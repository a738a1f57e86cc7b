// The dialogs in which an owner creates a passkey, and signs a decision with it.

import { part } from './dom.js';

/**
 * As a button carries it. The digest is the one that was on the screen when the button was pressed.
 * @typedef {{action: string, phase: string, id?: string, digest?: string, title: string, what: string, people: string[]}} Decision
 */

/** @typedef {AuthenticatorAttestationResponse & {getPublicKey(): ArrayBuffer | null}} Attestation */

const MOST_BYTES = 64 * 2 ** 20;
const ES256 = -7;

const person = part('#decision-person', HTMLSelectElement);
const reason = part('#decision-reason', HTMLTextAreaElement);
const files = part('#decision-files', HTMLInputElement);

/** @param {ArrayBuffer} bytes */
const base64 = (bytes) => btoa(String.fromCharCode(...new Uint8Array(bytes)));
/** @param {string} text */
const bytesOf = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
/** @param {ArrayBuffer} bytes */
const hex = (bytes) => [...new Uint8Array(bytes)].map((byte) => byte.toString(16).padStart(2, '0')).join('');

/**
 * @param {string} id
 * @param {string} text
 */
function say(id, text) {
  const place = part(`#${id}`, HTMLElement);
  place.textContent = text;
  return place;
}

/**
 * Shows one of the dialog's stages, and hides the others.
 * @param {string} dialog
 * @param {string} stage
 */
function showStage(dialog, stage) {
  for (const one of document.querySelectorAll(`#${dialog} > form, #${dialog} > div`)) {
    one.toggleAttribute('hidden', one.id !== `${dialog}-${stage}`);
  }
  say(`${dialog}-error`, '');
}

/**
 * @param {string} path
 * @param {object} json
 * @param {Blob[]} attached
 */
async function post(path, json, attached = []) {
  const body = new Blob([JSON.stringify(json), '\n', ...attached]);
  const response = await fetch(path, { method: 'POST', body }).catch(() => {
    const doubt = path === 'decide' ? ' It may have been recorded all the same: look at the gate before you sign again.' : '';
    throw new Error(`The board did not answer.${doubt}`);
  });
  if (!response.ok) throw new Error(`Refused: ${(await response.text()).trim()}`);
  return response.json();
}

/** @param {unknown} error */
function explained(error) {
  if (error instanceof DOMException && error.name === 'NotAllowedError') {
    return 'The passkey was not used. It was cancelled or timed out, or this device has none that can verify you.';
  }
  if (error instanceof DOMException && error.name === 'SecurityError') {
    return 'Passkeys need a host name with a certificate that this browser trusts, or localhost. An IP address will not do.';
  }
  return error instanceof Error ? error.message : String(error);
}

/**
 * Makes a handler that shows its failure in the dialog, and that a second press cannot start again meanwhile.
 * @param {string} dialog
 * @param {() => Promise<void>} work
 */
function attempt(dialog, work) {
  const whole = part(`#${dialog}`, HTMLDialogElement);
  return async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (whole.hasAttribute('aria-busy')) return;
    whole.setAttribute('aria-busy', 'true');
    say(`${dialog}-error`, '');
    try {
      if (!window.PublicKeyCredential) throw new Error('This browser offers no passkeys on this page.');
      await work();
    } catch (error) {
      say(`${dialog}-error`, explained(error));
    }
    whole.removeAttribute('aria-busy');
  };
}

/** @param {File} file */
async function described(file) {
  return { name: file.name, size: file.size, sha256: hex(await crypto.subtle.digest('SHA-256', await file.arrayBuffer())) };
}

/**
 * @param {object} request
 * @param {{challenge: string, statement: string, head: string, seq: number}} proposal
 * @param {File[]} attached
 */
async function sign(request, { challenge, statement, head, seq }, attached) {
  const credential = await navigator.credentials.get({
    publicKey: { challenge: bytesOf(challenge), userVerification: 'required' },
  });
  const assertion = /** @type {AuthenticatorAssertionResponse} */ (/** @type {PublicKeyCredential} */ (credential).response);
  const recorded = await post('decide', {
    ...request,
    statement,
    head,
    seq,
    authenticator_data: base64(assertion.authenticatorData),
    client_data: base64(assertion.clientDataJSON),
    signature: base64(assertion.signature),
  }, attached);
  showStage('decision', 'done');
  say('decision-recorded', `Recorded as event ${recorded.event}: ${recorded.summary}`).focus();
}

/** @param {Decision} decision */
async function review({ action, phase, id, digest }) {
  const attached = [...(files.files ?? [])];
  if (attached.reduce((sum, file) => sum + file.size, 0) > MOST_BYTES) throw new Error('Attach at most 64 MiB in all.');
  const empty = attached.find((file) => file.size === 0);
  if (empty) throw new Error(`${empty.name} is empty, so it records nothing.`);
  localStorage.setItem('person', person.value);
  const request = {
    action, phase, id, digest, person: person.value, reason: reason.value, files: await Promise.all(attached.map(described)),
  };
  const proposal = await post('propose', request);
  showStage('decision', 'review');
  say('decision-statement', proposal.statement);
  say('decision-summary', proposal.summary).focus();
  part('#decision-sign', HTMLButtonElement).onclick = attempt('decision', () => sign(request, proposal, attached));
}

/** @param {Decision} decision */
export function openDecision(decision) {
  const form = part('#decision-form', HTMLFormElement);
  form.reset();
  say('decision-title', decision.title);
  say('decision-what', decision.what);
  const remembered = localStorage.getItem('person');
  const names = decision.people.map((name) => new Option(name, name, false, name === remembered));
  person.replaceChildren(...(names.length === 1 ? [] : [new Option('Choose…', '')]), ...names);
  form.onsubmit = attempt('decision', () => review(decision));
  showStage('decision', 'form');
  part('#decision', HTMLDialogElement).showModal();
}

async function enrol() {
  const name = part('#enrolment-person', HTMLInputElement).value.trim();
  const migration = document.querySelector('header .name')?.textContent;
  // A new id each time, so that a second passkey never overwrites the one on record.
  const random = () => crypto.getRandomValues(new Uint8Array(32));
  const label = `${name} (${migration}, ${new Date().toISOString().slice(0, 16)})`;
  const credential = await navigator.credentials.create({
    publicKey: {
      rp: { name: 'migrate' },
      user: { id: random(), name: label, displayName: label },
      challenge: random(),
      pubKeyCredParams: [{ type: 'public-key', alg: ES256 }],
      // The board keeps nothing, so the authenticator has to find the passkey by itself.
      authenticatorSelection: { residentKey: 'required', requireResidentKey: true, userVerification: 'required' },
    },
  });
  const made = /** @type {Attestation} */ (/** @type {PublicKeyCredential} */ (credential).response);
  const { key, fingerprint } = await post('enrol', { public_key: base64(made.getPublicKey() ?? new ArrayBuffer(0)) });
  localStorage.setItem('person', name);
  showStage('enrolment', 'done');
  say('enrolment-key', key);
  say('enrolment-fingerprint', fingerprint);
  say('enrolment-copy', 'Copy the key').onclick = attempt('enrolment', async () => {
    await navigator.clipboard.writeText(key);
    say('enrolment-copy', 'Copied');
  });
  part('#enrolment-advice', HTMLElement).focus();
}

export function openEnrolment() {
  part('#enrolment-person', HTMLInputElement).value = localStorage.getItem('person') ?? '';
  part('#enrolment-form', HTMLFormElement).onsubmit = attempt('enrolment', enrol);
  showStage('enrolment', 'form');
  part('#enrolment', HTMLDialogElement).showModal();
}

for (const button of document.querySelectorAll('dialog [data-close]')) {
  button.addEventListener('click', () => button.closest('dialog')?.close());
}
