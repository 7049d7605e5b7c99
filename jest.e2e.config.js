import { shared } from './jest.config.js'

export default {
  ...shared,
  testMatch: ['<rootDir>/__tests__/e2e/*.test.ts'],
  globalSetup: '<rootDir>/__tests__/e2e/support/start-lab.js',
  globalTeardown: '<rootDir>/__tests__/e2e/support/stop-lab.js',
  // One file at a time, since some restart the lab's servers. Within a file, scenes share the lab.
  maxWorkers: 1,
  maxConcurrency: 6,
  // Under FULL, some scenarios run twenty rounds.
  testTimeout: process.env.FULL ? 900_000 : 300_000,
  verbose: true,
  // Repeats each failure with its step's log at the end, where a reader of CI's output looks.
  reporters: [['default', { summaryThreshold: 0 }]],
}
