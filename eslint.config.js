import js from '@eslint/js'
import { defineConfig } from 'eslint/config'
import globals from 'globals'
import ts from 'typescript-eslint'

const ONE_DOOR = 'Delete through src/deletion/, whose guard knows what would be lost.'
// A Map's or a Set's takes one argument, and Argo CD's port leads to the door.
const DELETE_CALL = {
  selector:
    "CallExpression[callee.property.name='delete'][arguments.length>1]:not([callee.object.property.name='argo'])",
  message: ONE_DOOR,
}
const DELETE_METHOD = {
  selector:
    ":matches(Literal[value=/^DELETE\\b/], TemplateElement[value.raw=/^DELETE\\b/]):not(CallExpression[callee.name='deleteTarget'] *)",
  message: ONE_DOOR,
}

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
  {
    files: ['src/**/*.ts'],
    ignores: ['src/deletion/door.ts'],
    rules: { 'no-restricted-syntax': ['error', DELETE_CALL, DELETE_METHOD] },
  },
  // The adapters spell out the request that the door asks for.
  {
    files: [
      'src/clients/kube/cluster.ts',
      'src/clients/http/transport.ts',
      'src/drivers/argo/server/{adapter,operations}.ts',
    ],
    rules: { 'no-restricted-syntax': ['error', DELETE_CALL] },
  },
  // Scenarios may run side by side, since each step is a process of its own.
  {
    files: ['__tests__/**/*.test.ts'],
    rules: {
      'no-restricted-properties': [
        'error',
        {
          property: 'concurrent',
          message: 'Once one concurrent test has ended, Jest refuses the imports on demand of the others.',
        },
      ],
    },
  },
)
