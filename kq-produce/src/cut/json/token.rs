//! JSON's strings and words, as RFC 8259 spells them.

/// The white space that may stand between tokens.
#[inline]
pub fn is_space(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// Whether a byte may be part of a word: a number, `true`, `false`, `null`, or a mistake for one.
#[inline]
pub fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.')
}

/// Where the first quote, backslash or control character is from `at` on, or else the end.
#[inline]
pub fn end_of_plain(bytes: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 255;
    // Subtracting borrows the top bit of a byte that is below `bound`. The borrow may also mark
    // bytes after that one, but only the first mark is used.
    let below = |word: u64, bound: u64| word.wrapping_sub(ONES * bound) & !word & (ONES << 7);
    while let Some(&chunk) = bytes.get(at..).and_then(<[u8]>::first_chunk) {
        let word = u64::from_le_bytes(chunk);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        match equal(b'"') | equal(b'\\') | below(word, 0x20) {
            0 => at += 8,
            marks => return at + marks.trailing_zeros() as usize / 8,
        }
    }
    at + count(&bytes[at..], |byte| !matches!(byte, b'"' | b'\\' | ..0x20))
}

/// The length of the escape that `bytes` start with, which may be more than they hold.
pub fn escape_length(bytes: &[u8]) -> Option<usize> {
    match bytes {
        [_] | [_, b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Some(2),
        [_, b'u', digits @ ..] => digits.iter().take(4).all(u8::is_ascii_hexdigit).then_some(6),
        _ => None,
    }
}

#[inline]
pub fn is_word(word: &[u8]) -> bool {
    after_number(word).is_some_and(<[u8]>::is_empty) || matches!(word, b"true" | b"false" | b"null")
}

#[inline]
fn after_number(word: &[u8]) -> Option<&[u8]> {
    let mut rest = match word.strip_prefix(b"-").unwrap_or(word) {
        [b'0', rest @ ..] => rest,
        digits => after_digits(digits)?,
    };
    if let [b'.', digits @ ..] = rest {
        rest = after_digits(digits)?;
    }
    match rest {
        [b'e' | b'E', b'+' | b'-', digits @ ..] | [b'e' | b'E', digits @ ..] => {
            after_digits(digits)
        }
        _ => Some(rest),
    }
}

#[inline]
fn after_digits(bytes: &[u8]) -> Option<&[u8]> {
    let digits = count(bytes, |byte| byte.is_ascii_digit());
    (digits > 0).then(|| &bytes[digits..])
}

/// How many bytes from the start pass the test.
#[inline]
pub fn count(bytes: &[u8], test: impl Fn(u8) -> bool) -> usize {
    bytes.iter().position(|&byte| !test(byte)).unwrap_or(bytes.len())
}

/// Names the byte that stands where another should.
pub fn describe(byte: u8) -> String {
    match byte {
        b'\n' | b'\r' => "the end of the line".into(),
        b'\'' => "a single quote".into(),
        b' '..=b'~' => format!("'{}'", char::from(byte)),
        _ => format!("the byte {byte:#04x}"),
    }
}
