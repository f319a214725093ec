// Questions to `spananalyze serve`. A view asks as it draws: it gets the answer if that is there,
// and is drawn again when it comes.
import { byId, html, note } from "./dom.js";

/** @typedef {Record<string, string | number | null | undefined>} Parameters */

const KEPT_ANSWERS = 24;

export const IS_SERVED = !byId("data").textContent;
const PAGE_ID = Math.random().toString(36).slice(2);

/** @type {Map<string, object>} by URL, the most recently used last */
const answers = new Map();
/** @type {Map<string, string>} the URL that is on its way, by topic */
const awaited = new Map();
/** @type {Set<string>} */
const failures = new Set();
let afterAnswer = () => {};
let generation = 0;

/**
 * @param {string} topic
 * @param {Parameters} parameters
 */
function questionLink(topic, parameters) {
    const given = Object.entries(parameters).filter(([, value]) => value ?? false);
    const texts = given.map(([key, value]) => [key, String(value)]);
    return `${topic}?${new URLSearchParams([...texts, ["page", PAGE_ID]])}`;
}

/** @param {string} link */
async function fetchAnswer(link) {
    try {
        const response = await fetch(link);
        return response.ok ? await response.json() : { error: (await response.text()).trim() };
    } catch {
        return { error: "the server does not answer; is spananalyze serve still running?" };
    }
}

/**
 * For what is not a part of drawing.
 * @template {keyof Answers} Topic
 * @param {Topic} topic
 * @param {Parameters} parameters
 * @returns {Promise<Answers[Topic] & {error?: string}>}
 */
export function ask(topic, parameters = {}) {
    return fetchAnswer(questionLink(topic, parameters));
}

/**
 * Undefined while it is on its way, or if it has failed.
 * @template {keyof Answers} Topic
 * @param {Topic} topic
 * @param {Parameters} parameters
 * @returns {Answers[Topic] | undefined}
 */
export function answerTo(topic, parameters) {
    const link = questionLink(topic, parameters);
    const known = /** @type {(Answers[Topic] & {error?: string}) | undefined} */ (
        answers.get(link)
    );
    if (known) {
        answers.delete(link);
        answers.set(link, known);
        if (known.error) failures.add(known.error);
        return known.error ? undefined : known;
    }
    // A drag would otherwise queue a question for each pixel. A report may take long, though, and
    // the server drops the one before it.
    if (awaited.has(topic) && (topic !== "report" || awaited.get(topic) === link)) return undefined;
    awaited.set(topic, link);
    const askedIn = generation;
    fetchAnswer(link).then((answer) => {
        if (awaited.get(topic) !== link) return;
        awaited.delete(topic);
        if (askedIn === generation) answers.set(link, answer);
        if (answers.size > KEPT_ANSWERS) answers.delete([...answers.keys()][0]);
        afterAnswer();
    });
    return undefined;
}

/** @param {() => void} listener */
export function onAnswer(listener) {
    afterAnswer = listener;
}

export function isWaiting() {
    return awaited.size > 0;
}

/** When the server has read on. */
export function forgetAnswers() {
    generation++;
    answers.clear();
}

/** Why the answers that were wanted since the last call are missing. */
export function takeFailures() {
    const taken = [...failures];
    failures.clear();
    return taken;
}

/**
 * For what a file has left out.
 * @param {string} leftOut a sentence
 * @param {string} offer what follows the command
 */
export function serveNote(leftOut, offer) {
    return note(`${leftOut} `, html("code", {}, "spananalyze serve"), ` ${offer}`);
}
