// For `node --import`: has Ctrl-C come when the share WRITTEN of the guest's first words has been
// written, and before the runner hears how much that was.

import fs from "node:fs";
import { syncBuiltinESMExports } from "node:module";

const WORD_BYTES = 8;
const { writeSync } = fs;

fs.writeSync = (descriptor, words, offset, size) => {
  if (!(size > WORD_BYTES)) return writeSync(descriptor, words, offset, size);
  fs.writeSync = writeSync;
  syncBuiltinESMExports();
  const count = Math.floor((size / WORD_BYTES) * Number(process.env.WRITTEN));
  writeSync(descriptor, words, offset, count * WORD_BYTES);
  process.kill(process.pid, "SIGINT");
  for (;;);
};
syncBuiltinESMExports();
