require('./chunks/index.js').post()
