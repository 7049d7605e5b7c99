import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { messageOf } from '../../base/errors.js'
import { logText } from '../../base/escape.js'
import type { Secrets } from '../../base/secrets.js'
import { clip } from '../../base/text.js'
import type { Report, Verification } from '../../model/report.js'
import { redactReport } from '../../report/redact.js'
import { Interruption } from '../../run/run.js'
import { variablesOf, withoutCredentials } from './environment.js'
import { runScript } from './script.js'

interface ScriptHost {
  env: NodeJS.ProcessEnv
  secrets: Secrets
  print: (text: string) => void
}

const LAST_LINES = 30
const MOST_LINE_LENGTH = 500
const NO_URL = 'DEPLOY_URL was empty, since the step found no address to give it: set "environment-url"'

/** Runs the user's smoke test on a deploy that is healthy. */
export async function verify(
  script: string,
  report: Report,
  signal: AbortSignal,
  { env, secrets, print }: ScriptHost,
): Promise<Verification> {
  const last: string[] = []
  const onLine = (line: string): void => {
    // Redacted first, so that no cut leaves half a secret.
    const shown = secrets.redact(line)
    print(logText(`verify: ${shown}`))
    if (last.push(clip(shown, MOST_LINE_LENGTH)) > LAST_LINES) last.shift()
  }
  const ended = (result: Verification['result'], how: string): Verification => ({
    result,
    message: `"verify" ${how}.`,
    output: last.join('\n'),
  })

  const folder = mkdtempSync(join(env.RUNNER_TEMP ?? tmpdir(), 'gitops-sync-'))
  try {
    const file = join(folder, 'report.json')
    writeFileSync(file, JSON.stringify(redactReport(report, secrets), undefined, 2))
    print('Everything is healthy. Running "verify".')
    const variables = { ...withoutCredentials(env, secrets), ...variablesOf(report, file) }
    const exit = await runScript(script, { env: variables, signal, onLine })
    if (exit === 0) return ended('succeeded', 'passed')
    const how = typeof exit === 'number' ? `exited with code ${exit}` : `was ended by ${exit}`
    const lacksUrl = script.includes('DEPLOY_URL') && !variables.DEPLOY_URL
    return ended('failed', lacksUrl ? `${how}. ${NO_URL}` : how)
  } catch (error) {
    if (!(error instanceof Interruption)) return ended('failed', `could not run: ${messageOf(error)}`)
    return ended(
      error.result,
      error.result === 'cancelled' ? 'was cancelled' : 'was still running at the "timeout"',
    )
  } finally {
    rmSync(folder, { recursive: true, force: true })
  }
}
