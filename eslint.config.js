import js from '@eslint/js'
import { defineConfig } from 'eslint/config'
import globals from 'globals'
import ts from 'typescript-eslint'

const ENGINES = ['argo', 'flux', 'apply']
const GITHUB = ['@actions/*', '@octokit/*', '**/github/*', '**/hosts/*']

const keepOut = (folder, group) => ({
  files: [`src/${folder}/**`],
  rules: {
    'no-restricted-imports': [
      'error',
      { patterns: [{ group, message: 'Engines know neither GitHub nor each other: pass it in.' }] },
    ],
  },
})

export default defineConfig(
  { ignores: ['dist/', 'coverage/'] },
  js.configs.recommended,
  ts.configs.recommended,
  { languageOptions: { globals: globals.node }, rules: { eqeqeq: 'error' } },
  {
    files: ['src/**/*.ts', 'lab/**/*.ts', 'scripts/**/*.ts'],
    extends: [ts.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  ...['base', 'kube', 'health', 'inputs', 'report', 'run'].map((folder) => keepOut(folder, GITHUB)),
  ...ENGINES.map((engine) =>
    keepOut(engine, [
      ...GITHUB,
      ...ENGINES.filter((other) => other !== engine).map((other) => `../${other}/*`),
    ]),
  ),
)
