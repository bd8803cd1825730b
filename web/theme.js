// Light and dark. style.css has the colours, but for those of functions.

const HUES = [165, 240, 75, 295, 130, 5, 200, 100, 265, 30, 330, 220];
export const KERNEL_COLOUR = HUES.length;
export const MUTED_COLOUR = HUES.length + 1;
export const COLOUR_COUNT = HUES.length + 2;

export const theme = {
  back: "",
  band: "",
  line: "",
  grid: "",
  text: "",
  soft: "",
  accent: "",
  wash: "",
  warn: "",
  bad: "",
  blocked: "",
  preempted: "",
  paused: "",
  muted: "",
  label: "",
  sans: "",
};

/** By the number that colourOfName gives. @type {string[]} */
export const palette = [];

/** The same in every trace. @param {string} name */
export function colourOfName(name) {
  let hash = 0x811c9dc5;
  for (let i = 0; i < name.length; i++) hash = Math.imul(hash ^ name.charCodeAt(i), 0x01000193);
  return (Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) >>> 16) % HUES.length;
}

/** @param {string} choice "light", "dark", or else the system's */
export function applyTheme(choice) {
  const isDark = choice ? choice === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  const style = getComputedStyle(document.documentElement);
  for (const name of /** @type {(keyof typeof theme)[]} */ (Object.keys(theme)))
    theme[name] = style.getPropertyValue(`--${name}`);
  const hues = HUES.map((hue) => (isDark ? `oklch(49% 0.085 ${hue})` : `oklch(83% 0.085 ${hue})`));
  palette.splice(0, COLOUR_COUNT, ...hues, isDark ? "#a8501f" : "#f8a873", theme.muted);
}
