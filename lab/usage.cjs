// Loaded ahead of a step that is measured.
process.on('exit', () => console.log('usage', JSON.stringify(process.resourceUsage())))
