// The color scheme, which follows the system until the user toggles it.

const THEME_KEY = "taxograph-theme";

export function applyTheme() {
  document.documentElement.dataset.theme = localStorage.getItem(THEME_KEY) ?? "system";
}

export function toggleTheme() {
  const isSystemDark = matchMedia("(prefers-color-scheme: dark)").matches;
  if (localStorage.getItem(THEME_KEY)) localStorage.removeItem(THEME_KEY);
  else localStorage.setItem(THEME_KEY, isSystemDark ? "light" : "dark");
  applyTheme();
}
