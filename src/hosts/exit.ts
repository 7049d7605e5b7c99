/** Ends the process with the code that `work` gives. Watches and keep-alive connections would hold it open. */
export async function exitAfter(work: Promise<number>): Promise<never> {
  // If the work is left waiting for nothing, Node ends by itself, which must not pass for success.
  process.exitCode = 1
  const code = await work
  // Output to a pipe must drain first.
  await Promise.all(
    [process.stdout, process.stderr].map((stream) => new Promise((resolve) => stream.write('', resolve))),
  )
  process.exit(code)
}
