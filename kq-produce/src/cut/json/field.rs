//! Finding one field of a value while it is scanned.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

/// The names that lead to a field, as in `customer.id`.
#[derive(Clone, Debug, PartialEq)]
pub struct FieldPath(Vec<String>);

impl FromStr for FieldPath {
    type Err = &'static str;

    /// jq's leading dot is allowed, and `\.` is a dot within a name.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut names: Vec<String> = Vec::new();
        for piece in text.strip_prefix('.').unwrap_or(text).split('.') {
            match names.last_mut() {
                Some(name) if name.ends_with('\\') => {
                    name.pop();
                    name.extend([".", piece]);
                }
                _ => names.push(piece.into()),
            }
        }
        match names.iter().any(String::is_empty) {
            true => Err("expected names with dots between them, such as customer.id"),
            false => Ok(Self(names)),
        }
    }
}

impl fmt::Display for FieldPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.join("."))
    }
}

impl FieldPath {
    /// Whether a name looks meant for an array, as in `a[0]` or `a.0`. It is a name all the same.
    pub fn has_index(&self) -> bool {
        self.0.iter().any(|name| name.ends_with(']') || name.parse::<usize>().is_ok())
    }

    /// The key that a field's JSON text stands for, or what is wrong with the field.
    #[inline]
    pub fn key(field: Option<&[u8]>) -> Result<Cow<'_, [u8]>, &'static str> {
        match field.ok_or("is missing")? {
            string @ [b'"', ..] => content(string).ok_or("holds half of a surrogate pair"),
            b"null" => Err("is null"),
            b"true" | b"false" => Err("is a boolean, and a key is a string or a number"),
            b"{" => Err("is an object, and a key is a string or a number"),
            b"[" => Err("is an array, and a key is a string or a number"),
            number => Ok(number.into()),
        }
    }
}

#[inline]
fn content(string: &[u8]) -> Option<Cow<'_, [u8]>> {
    match string.contains(&b'\\') {
        true => serde_json::from_slice(string).ok().map(|text: String| text.into_bytes().into()),
        false => string.get(1..string.len() - 1).map(Cow::from),
    }
}

/// Follows a scan down a path. Of two fields with one name the later counts, as it does in jq.
#[derive(Default)]
pub struct Search<'a> {
    path: &'a [String],
    /// How many of the open objects, after the outermost, lie on the path.
    entered: usize,
    /// Whether the name just seen is the path's next.
    is_named: bool,
    /// Where the field is in the text. Of an object or an array, that is its first byte alone.
    pub found: Option<Range<usize>>,
}

impl<'a> Search<'a> {
    pub fn new(path: Option<&'a FieldPath>) -> Self {
        Self { path: path.map_or(&[], |path| &path.0), ..Self::default() }
    }

    #[inline]
    pub fn restart(&mut self) {
        *self = Self { path: self.path, ..Self::default() };
    }

    /// The name that leads on inside `depth` objects and arrays, if the innermost is on the path.
    #[inline]
    pub fn wanted(&self, depth: usize) -> Option<&'a [u8]> {
        self.path.get(self.entered).filter(|_| depth == self.entered + 1).map(String::as_bytes)
    }

    /// Sees a name, with its quotes.
    #[inline]
    pub fn name(&mut self, string: &[u8], depth: usize) {
        if self.wanted(depth).is_some_and(|wanted| content(string).as_deref() == Some(wanted)) {
            self.note_name();
        }
    }

    /// Sees the name that is wanted.
    #[inline]
    pub fn note_name(&mut self) {
        (self.is_named, self.found) = (true, None);
    }

    /// Sees the first token of a value.
    #[inline]
    pub fn value(&mut self, first_byte: u8, place: impl FnOnce() -> Range<usize>) {
        if self.is_named {
            self.is_named = false;
            if self.entered + 1 == self.path.len() {
                self.found = Some(place());
            } else if first_byte == b'{' {
                self.entered += 1;
            }
        }
    }

    /// Sees an object or an array end, which leaves `depth` of them open.
    #[inline]
    pub fn end(&mut self, depth: usize) {
        self.entered = self.entered.min(depth.saturating_sub(1));
    }
}
