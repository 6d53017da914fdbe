//! How hard the seeded suites try. CI runs a share of each; by hand they go on as long as one likes.

use std::env;

/// `KQ_TEST_SEED`, which picks the cases. It is 1 unless set.
pub fn seed() -> u64 {
    setting("KQ_TEST_SEED")
}

/// The number of cases to try: a suite's usual number, times `KQ_TEST_EFFORT`.
pub fn cases(usual: usize) -> usize {
    usual * setting("KQ_TEST_EFFORT") as usize
}

fn setting(name: &str) -> u64 {
    env::var(name).map_or(1, |text| text.parse().unwrap_or_else(|e| panic!("{name}: {e}")))
}
