export const shared = {
  extensionsToTreatAsEsm: ['.ts'],
  transform: { '\\.ts$': ['<rootDir>/__tests__/support/transform.js', { jsc: { target: 'es2022' } }] },
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  setupFilesAfterEnv: ['<rootDir>/__tests__/support/no-breaches.ts'],
  modulePathIgnorePatterns: ['<rootDir>/dist'],
}

export default {
  ...shared,
  testMatch: ['<rootDir>/__tests__/**/*.test.ts'],
  testPathIgnorePatterns: ['/e2e/'],
  maxWorkers: '100%',
  // Many tests start git, and a fork takes longer the more memory its parent holds.
  workerIdleMemoryLimit: '300MB',
  testTimeout: 60_000,
}
