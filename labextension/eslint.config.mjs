import js from "@eslint/js";
import ts from "typescript-eslint";

export default ts.config(
  { ignores: ["lib", "dist", "style", "eslint.config.mjs"] },
  js.configs.recommended,
  ts.configs.strictTypeChecked,
  {
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      // Text from a run folder may be anyone's.
      "no-restricted-syntax": [
        "error",
        "Identifier[name=/^(innerHTML|outerHTML|insertAdjacentHTML)$/]",
        "JSXIdentifier[name='dangerouslySetInnerHTML']",
      ],
    },
  },
);
