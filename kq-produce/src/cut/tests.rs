//! The tests of `cut`.
