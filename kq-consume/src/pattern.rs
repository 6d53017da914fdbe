//! The regular expression of `--grep`.

use kq_core::cli::internals::ValuePattern;
use regex_automata::meta::Regex;
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{MatchKind, Span};
use regex_syntax::ParserBuilder;
use regex_syntax::hir::{Hir, HirKind};

/// How many parts of an expression are searched for. Where most records match, each is wasted work.
const MAX_PREFILTERS: usize = 4;

#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    /// Each finds literal text that every match contains.
    prefilters: Vec<Prefilter>,
}

impl Pattern {
    /// A value may be binary, so the expression goes by bytes, and `.` is any byte. One that is not
    /// all ASCII goes by UTF-8 characters, or `é+` and `(?i)é` would not mean what they seem to.
    pub fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() {
            return Err("an empty pattern would select every record".into());
        }
        let mut parser = ParserBuilder::new();
        parser.utf8(false).unicode(!text.is_ascii()).dot_matches_new_line(true);
        // The errors' own text takes several lines, to point at the mistake.
        let syntax = parser.build().parse(text).map_err(|error| match error {
            regex_syntax::Error::Parse(error) => error.kind().to_string(),
            regex_syntax::Error::Translate(error) => error.kind().to_string(),
            other => other.to_string(),
        })?;
        let config = Regex::config().utf8_empty(false);
        let regex = Regex::builder().configure(config).build_from_hir(&syntax);
        let regex = regex.map_err(|error| match error.size_limit() {
            Some(_) => "the pattern is too large".into(),
            None => error.to_string(),
        })?;
        Ok(Self { regex, prefilters: prefilters(&syntax) })
    }
}

/// Searches for the text at the start of the expression and after each repetition: in
/// `order.*paid`, for `order` and for `paid`.
fn prefilters(syntax: &Hir) -> Vec<Prefilter> {
    let parts = match syntax.kind() {
        HirKind::Concat(parts) => parts,
        _ => std::slice::from_ref(syntax),
    };
    let pieces = parts.split_inclusive(|part| matches!(part.kind(), HirKind::Repetition(_)));
    let prefix_of = |piece: &[Hir]| {
        Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, &Hir::concat(piece.to_vec()))
    };
    pieces.filter_map(prefix_of).filter(Prefilter::is_fast).take(MAX_PREFILTERS).collect()
}

impl ValuePattern for Pattern {
    fn is_match(&self, value: &[u8]) -> bool {
        self.regex.is_match(value)
    }

    fn first_candidate(&self, values: &[u8]) -> Option<usize> {
        let mut furthest = 0;
        for prefilter in &self.prefilters {
            furthest = furthest.max(prefilter.find(values, Span::from(0..values.len()))?.start);
        }
        Some(furthest)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn the_first_candidate_is_never_beyond_a_value_that_matches(
            text in r"(\(\?i\))?\^?(([abc.]|\(a\|bc\)|\(b\|\)|\[ab\])[*+?]?|[abc]){1,5}\$?",
            values in prop::collection::vec("[abcA]{0,6}", 40),
        ) {
            let pattern = Pattern::parse(&text).unwrap();
            for value in values.iter().filter(|value| pattern.is_match(value.as_bytes())) {
                let candidate = pattern.first_candidate(format!("{value}\nabcabc\n").as_bytes());
                prop_assert!(candidate.is_some_and(|position| position <= value.len()));
            }
        }
    }

    #[test]
    fn a_pattern_goes_by_bytes_unless_it_has_other_characters_than_ascii() {
        for (text, value, is_match) in [
            (r"a.*b", &b"a\xff\n\0b"[..], true),
            (r"\xff", b"\xff", true),
            (r"\xff", "ÿ".as_bytes(), false),
            (r"^b", b"a\nb", false),
            (r"(?m)^b", b"a\nb", true),
            (r"^caf.$", "café".as_bytes(), false),
            (r"(?u)^caf.$", "café".as_bytes(), true),
            (r"(?i)müller", "MÜLLER".as_bytes(), true),
            (r"^[äö]\w\b", "öß".as_bytes(), true),
        ] {
            assert_eq!(Pattern::parse(text).unwrap().is_match(value), is_match, "{text}");
        }
    }
}
