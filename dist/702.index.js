export const id = 702;
export const ids = [702];
export const modules = {

/***/ 6702:
/***/ ((__unused_webpack_module, __webpack_exports__, __webpack_require__) => {

__webpack_require__.r(__webpack_exports__);
/* harmony export */ __webpack_require__.d(__webpack_exports__, {
/* harmony export */   createOctokit: () => (/* binding */ createOctokit)
/* harmony export */ });
/* harmony import */ var _actions_github__WEBPACK_IMPORTED_MODULE_0__ = __webpack_require__(1758);
/* harmony import */ var _octokit_plugin_retry__WEBPACK_IMPORTED_MODULE_1__ = __webpack_require__(9735);
/* harmony import */ var _octokit_plugin_throttling__WEBPACK_IMPORTED_MODULE_2__ = __webpack_require__(6856);



/** A longer wait for a rate limit would hold up the job for the sake of a report. */
const LONGEST_WAIT_SECONDS = 15;
function createOctokit(token, baseUrl) {
    const waitIfBrief = (seconds, _options, _octokit, retries) => seconds <= LONGEST_WAIT_SECONDS && retries < 2;
    const quiet = () => { };
    const options = {
        baseUrl,
        retry: { retries: 2 },
        throttle: { onRateLimit: waitIfBrief, onSecondaryRateLimit: waitIfBrief },
        log: { debug: quiet, info: quiet, warn: quiet, error: quiet },
    };
    const octokit = (0,_actions_github__WEBPACK_IMPORTED_MODULE_0__/* .getOctokit */ .Q)(token, options, _octokit_plugin_retry__WEBPACK_IMPORTED_MODULE_1__/* .retry */ .L, _octokit_plugin_throttling__WEBPACK_IMPORTED_MODULE_2__/* .throttling */ .A);
    // The plugins count retries in an object that all requests share, so each would back off from where the last ended.
    octokit.hook.before('request', (call) => void (call.request = { ...call.request }));
    return octokit;
}


/***/ })

};
