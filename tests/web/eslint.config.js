import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { ignores: ["**/types/"] },
  { rules: { eqeqeq: "error", "prefer-const": "error", "no-eval": "error" } },
  // The client must run where there is no page.
  { files: ["server/web/client/**"], languageOptions: { globals: globals.worker } },
  {
    files: ["server/web/viewer/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Players' text must stay text.",
        })),
      ],
    },
  },
  {
    files: ["tests/web/**"],
    languageOptions: { globals: { ...globals.node, ...globals.browser, viewer: "readonly" } },
  },
];
