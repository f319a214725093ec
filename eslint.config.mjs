import js from "@eslint/js";
import globals from "globals";

const markup = "Text from a trace must stay text: build elements with dom.js.";

export default [
    js.configs.recommended,
    {
        rules: {
            eqeqeq: "error",
            "max-len": ["error", 100],
            "no-eval": "error",
            "no-restricted-properties": [
                "error",
                ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
                    property,
                    message: markup,
                })),
            ],
            "no-shadow": "error",
            "no-var": "error",
            "prefer-const": "error",
        },
    },
    { files: ["**/*.js"], languageOptions: { globals: globals.browser } },
    // These run in Node, and send functions to the browser.
    { files: ["**/*.mjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
