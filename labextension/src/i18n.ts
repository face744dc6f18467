/** Translates the extension's own words; those about a run come from the server. zh.json is made from the catalogue. */

import chinese from "./zh.json";

export interface Translator {
  (message: string, values?: Record<string, string | number>): string;
  locale: string;
}

export function translatorFor(lang: "zh" | null): Translator {
  const catalogue: Record<string, string> = lang ? chinese : {};
  const translate = (message: string, values: Record<string, string | number> = {}) =>
    (catalogue[message] ?? message).replace(/\{(\w+)\}/g, (_, name: string) => String(values[name]));
  return Object.assign(translate, { locale: lang ? "zh-CN" : "en" });
}
