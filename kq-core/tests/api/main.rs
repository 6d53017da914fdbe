//! The public API is kept for ever, so any change to it has to be made here too.
//!
//! `listing.txt` has every public item as the source declares it. After an addition that is meant:
//!
//! ```text
//! KQ_TEST_BLESS=1 cargo test -p kq-core --test api
//! ```

#![cfg(test)]

mod auto_traits;
mod listing;

use std::path::Path;
use std::{env, fs};

#[test]
fn the_public_api_is_as_listed() {
    let top = Path::new(env!("CARGO_MANIFEST_DIR"));
    let (now, path) = (listing::of(&top.join("src")), top.join("tests/api/listing.txt"));
    if env::var_os("KQ_TEST_BLESS").is_some() {
        fs::write(&path, &now).unwrap();
    }
    let listed = fs::read_to_string(path).unwrap();
    let only_in = |one: &str, other: &str| -> Vec<String> {
        one.lines().filter(|line| !other.lines().any(|it| it == *line)).map(Into::into).collect()
    };
    let (gone, new) = (only_in(&listed, &now), only_in(&now, &listed));
    assert!(now == listed, "the API has changed\ngone: {gone:#?}\nnew: {new:#?}");
}
