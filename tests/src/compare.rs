//! Expected text, and comparisons whose failures fit on a screen.

/// What `seq` prints for these numbers.
pub fn seq(numbers: impl IntoIterator<Item = u64>) -> String {
    numbers.into_iter().map(|number| format!("{number}\n")).collect()
}

/// The lines in order, shorter ones first, which puts numbers in order too.
pub fn sorted(text: impl AsRef<str>) -> String {
    let mut lines: Vec<_> = text.as_ref().split_inclusive('\n').collect();
    lines.sort_by_key(|line| (line.len(), *line));
    lines.concat()
}

/// The lines that have their end. A kill may have cut the last one short.
pub fn whole_lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_inclusive('\n').filter_map(|line| line.strip_suffix('\n'))
}

/// `assert_eq!` for text or bytes of any size.
#[track_caller]
pub fn assert_same(actual: impl AsRef<[u8]>, expected: impl AsRef<[u8]>) {
    if let Some(difference) = difference(actual.as_ref(), expected.as_ref()) {
        panic!("the text {difference}");
    }
}

pub(crate) fn difference(actual: &[u8], expected: &[u8]) -> Option<String> {
    if actual == expected {
        return None;
    }
    let common = actual.iter().zip(expected).take_while(|(a, b)| a == b).count();
    let line = 1 + actual[..common].iter().filter(|&&byte| byte == b'\n').count();
    let from = common.saturating_sub(40);
    let (actual, expected) = (excerpt(&actual[from..]), excerpt(&expected[from..]));
    Some(format!(
        "differs at byte {common}, line {line}; from byte {from}:\n\
         actual:   {actual}\nexpected: {expected}"
    ))
}

pub(crate) fn excerpt(bytes: &[u8]) -> String {
    match bytes.split_at_checked(400) {
        Some((start, rest @ [_, ..])) => {
            format!("\"{}\" and {} bytes more", start.escape_ascii(), rest.len())
        }
        _ => format!("\"{}\"", bytes.escape_ascii()),
    }
}
