//! A middleware that retries, for a reqwest client.
