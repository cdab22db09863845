//! What other libraries, and the config files of gRPC, Envoy, Temporal, resilience4j and Spring, call our
//! options.

const COUNTS_RETRIES: &str = "which counts calls, the first included: 3 retries are `max_attempts = 4`";
const COUNTS_CALLS: &str =
    "which counts calls, the first included: 3 tries (2 retries) are `max_attempts = 3`";

/// Other libraries' words, our word, and the difference.
pub(super) const FOREIGN: &[(&str, &str, &str)] = &[
    ("max_retries max_times retries times max_retry retry_count num_retries", "max_attempts", COUNTS_RETRIES),
    (
        "max_retry_attempts",
        "max_attempts",
        "which counts calls, the first included, as resilience4j does; Polly's 3 are `max_attempts = 4`",
    ),
    ("tries max_tries attempts stop_after_attempt maximum_attempts", "max_attempts", COUNTS_CALLS),
    (
        "forever infinite unlimited indefinitely without_max_times",
        "max_attempts",
        "as in `max_attempts = unlimited, max_delay = 30s`",
    ),
    (
        "backoff min_delay base_delay initial_delay initial_interval initial_backoff fibonacci \
         base_interval first_backoff min_backoff back_off_initial_interval interval_function interval_bi_function",
        "exponential",
        "as in `exponential(30s)`",
    ),
    (
        "constant delay interval wait wait_duration",
        "fixed",
        "as in `fixed(30s)`, or `exponential(30s)` if the wait grows",
    ),
    (
        "multiplier base backoff_multiplier backoff_coefficient exponential_backoff_multiplier",
        "factor",
        "as in `exponential(30s, factor = 1.5)`",
    ),
    (
        "max_interval maximum_interval max_backoff max_wait cap exponential_max_wait_duration back_off_max_interval",
        "max_delay",
        "which caps each wait",
    ),
    ("max_hint retry_after_max retry_after_limit", "max_retry_after", "the longest hint that is obeyed"),
    (
        "randomization_factor randomize random random_back_off randomized_wait_factor enable_randomized_wait",
        "jitter",
        "as in `jitter = 10%`",
    ),
    (
        "max_elapsed_time total_delay total_timeout max_time stop_after_delay max_duration schedule_to_close_timeout",
        "deadline",
        "which limits the whole call",
    ),
    (
        "timeout per_try_timeout per_try_idle_timeout per_attempt_recv_timeout start_to_close_timeout heartbeat_timeout",
        "attempt_timeout",
        "which limits one attempt; for the whole call, as gRPC's `timeout` is, write `deadline`",
    ),
    ("time_limit time_left inherit_deadline", "within", "which takes a deadline as a run-time `Duration`"),
    ("notify before_sleep", "on_retry", "as in `on_retry = |error, info| …`"),
    (
        "retry_if if condition should_retry should_handle retry_exception_predicate predicate retriable_headers",
        "when",
        "as in `when = |error| …`",
    ),
    (
        "non_retryable_error_types ignore_exceptions no_retry_for non_retryable_errors do_not_retry not_recoverable exclude excludes",
        "when",
        "which says what to retry, and not what to leave out, as in `when = |error| !is_fatal(error)`",
    ),
    (
        "result_predicate retry_on_result_predicate",
        "until",
        "which says when a value is ready, as in `until = |job| job.is_done`",
    ),
    (
        "retry_on retry_for errors exceptions status status_codes statuses include includes retry_exceptions \
         retryable_exceptions retriable_status_codes series",
        "on",
        "as in `on = Busy | status(409)`",
    ),
    (
        "retry_throttling max_tokens token_ratio retry_budget budget_percent min_retry_concurrency",
        "budget",
        "as in `budget = &BUDGET`",
    ),
    (
        "retryable_status_codes non_fatal_status_codes",
        "on",
        "as in `on = transient`, which takes gRPC's `Unavailable`",
    ),
    ("label", "name", "which stands for the call in events and metrics"),
    ("adjust", "retry_after", "which can only lengthen a wait"),
    ("circuit_breaker circuit", "breaker", "as in `breaker = &BREAKER`"),
    ("throttle rate_limit rate_limiter", "cooldown", "by which one call's hint holds back all that share it"),
    (
        "hedging hedged hedging_delay speculative backup_request hedging_policy hedge_policy hedge_on_per_try_timeout",
        "hedge",
        "as in `hedge = 50ms`",
    ),
    ("or_else default otherwise fallback_method", "fallback", "as in `fallback = |error, info| …`"),
    (
        "refresh reauth reauthenticate recovery",
        "recover",
        "as in `recover(on = Unauthorized, with = refresh())`",
    ),
    ("match cases rule per_error", "case", "as in `case(on = RateLimited, fixed(60s))`"),
    (
        "constraints precondition requires gate wait_until wait_for_ready",
        "wait_for",
        "which is awaited before each attempt",
    ),
    ("poll poll_interval", "poll_after", "which takes a hint from a value that `until` refuses"),
];

/// Their words that match none of our options, and what to do instead.
pub(super) const WITHOUT_EQUAL: &[(&str, &str)] = &[
    (
        "retry_policy method_config retry instances configs",
        "a policy's options stand side by side, so move those inside this one out of it",
    ),
    (
        "retry_back_off",
        "write its `base_interval` as `exponential` and its `max_interval` as `max_delay`, beside the other options, \
         and add `jitter`",
    ),
    (
        "rate_limited_retry_back_off reset_headers",
        "remove it, since `Retry-After` and the headers of rate limits are obeyed by default",
    ),
    ("enable_exponential_backoff", "remove it, and write the first wait as `exponential`"),
    ("enabled", "remove it; `max_attempts = 1` turns retries off"),
    (
        "retry_host_predicate retry_priority host_selection_retry_max_attempts",
        "remove it; the function chooses its own host, for which `context = cx` gives it `cx.attempt()`",
    ),
    ("fail_after_max_attempts base_config stateless stateful", "remove it, since nothing here does the same"),
];
