// Keeps the items of the view at hand, with one question to the server at a time.

import { showProblem } from "./dom.js";

/** @import { Sheet } from "./model.js" */
/** @import { SheetQuestion, Source } from "./source.js" */

/** The view has then come to rest, and is worth more of the server's time. */
const REST_MS = 120;

export class Sheets {
  /** @type {Sheet | undefined} */
  latest;
  /** An earlier and wider one, to show beside `latest` while the view moves. @type {Sheet | undefined} */
  backdrop;
  /** Whether `latest` is not yet that of the view. */
  isBusy = false;
  /** @type {SheetQuestion | undefined} */
  #wanted;
  #wantedKey = "";
  #restTimer = 0;

  /** @param {Source} source @param {() => void} onSheet */
  constructor(source, onSheet) {
    this.source = source;
    this.onSheet = onSheet;
  }

  /** @param {SheetQuestion} question @param {number} version rises when its answer would change */
  want(question, version) {
    const key = JSON.stringify([question, version]);
    if (key === this.#wantedKey) return;
    this.#wantedKey = key;
    clearTimeout(this.#restTimer);
    this.#ask(question);
  }

  /** @param {SheetQuestion} question */
  #ask(question) {
    this.#wanted = question;
    if (!this.isBusy) this.#load().catch(showProblem);
  }

  async #load() {
    this.isBusy = true;
    try {
      for (let question; (question = this.#wanted);) {
        this.#wanted = undefined;
        this.#take(await this.source.sheet(question), question);
      }
    } finally {
      this.isBusy = false;
    }
  }

  /** @param {Sheet} sheet @param {SheetQuestion} question */
  #take(sheet, question) {
    const { backdrop } = this;
    if (!backdrop || sheet.from < backdrop.from || sheet.to > backdrop.to)
      this.backdrop = this.latest;
    this.latest = sheet;
    const isCoarse = sheet.cell > (question.level ? 2 ** (question.level - 1) : 0);
    if (isCoarse && !question.rest && !this.#wanted && !this.source.saved)
      this.#restTimer = setTimeout(() => this.#ask({ ...question, rest: 1 }), REST_MS);
    this.onSheet();
  }
}
