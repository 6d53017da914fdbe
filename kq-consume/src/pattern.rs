//! The regular expression of `--grep`.

use kq_core::cli::internals::ValuePattern;
use regex_automata::meta::Regex;
use regex_automata::util::prefilter::Prefilter;
use regex_automata::{MatchKind, Span};
use regex_syntax::ParserBuilder;

#[derive(Clone, Debug)]
pub struct Pattern {
    regex: Regex,
    /// Finds the literal text that every match begins with, if there is such text.
    prefix: Option<Prefilter>,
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
        let prefix = Prefilter::from_hir_prefix(MatchKind::LeftmostFirst, &syntax);
        Ok(Self { regex, prefix: prefix.filter(Prefilter::is_fast) })
    }
}

impl ValuePattern for Pattern {
    fn is_match(&self, value: &[u8]) -> bool {
        self.regex.is_match(value)
    }

    fn first_candidate(&self, values: &[u8]) -> Option<usize> {
        let Some(prefix) = &self.prefix else { return Some(0) };
        Some(prefix.find(values, Span::from(0..values.len()))?.start)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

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
