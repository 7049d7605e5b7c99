/**
 * Each request or reply that GitHub's published schemas do not allow. The product only warns when a report fails,
 * so every test file ends by checking that this is empty.
 */
export const breaches: string[] = []
