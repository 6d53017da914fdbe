//! The login in a Java client's `sasl.jaas.config`, which librdkafka does not read.

/// The login modules that take a user and a password, and nothing else.
const MODULES: [&str; 2] = [".PlainLoginModule", ".ScramLoginModule"];

/// Gives the user and the password of `MODULE required username="..." password="...";`, or `None`
/// for any other kind of login.
pub fn login(text: &str) -> Option<(String, String)> {
    let (module, rest) = text.trim().split_once(char::is_whitespace)?;
    let (_control_flag, mut rest) = rest.trim_start().split_once(char::is_whitespace)?;
    if !MODULES.iter().any(|known| module.ends_with(known)) {
        return None;
    }
    let (mut user, mut password) = (None, None);
    while !matches!(rest.trim(), "" | ";") {
        let (name, after_name) = rest.split_once('=')?;
        let (value, after_value) = option_value(after_name.trim_start())?;
        match name.trim() {
            "username" => user = Some(value),
            "password" => password = Some(value),
            _ => return None,
        }
        rest = after_value;
    }
    user.zip(password)
}

/// Splits off the value that `text` starts with: a word, or a quoted string with backslash escapes.
fn option_value(text: &str) -> Option<(String, &str)> {
    let Some(quote) = text.chars().next().filter(|c| matches!(c, '"' | '\'')) else {
        let end = text.find(|c: char| c.is_whitespace() || c == ';').unwrap_or(text.len());
        return Some((text[..end].to_owned(), &text[end..]));
    };
    let (mut value, mut rest) = (String::new(), text[1..].chars());
    loop {
        match rest.next()? {
            '\\' => value.push(rest.next()?),
            c if c == quote => return Some((value, rest.as_str())),
            c => value.push(c),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_user_and_a_password_make_a_login() {
        let cases = [
            (r#"a.PlainLoginModule required username="ann" password="x y";"#, Some("x y")),
            (r#"a.ScramLoginModule  required password = 'é=;"' username=ann ;"#, Some("é=;\"")),
            (r#"a.ScramLoginModule required username="ann" password="\"\\""#, Some("\"\\")),
            (r#"a.ScramLoginModule required username="ann" password="x" tokenauth=true;"#, None),
            (r#"a.Krb5LoginModule required username="ann" password="x";"#, None),
            (r#"a.PlainLoginModule required username="ann" password="x"#, None),
            (r#"a.PlainLoginModule required username="ann";"#, None),
        ];
        for (text, password) in cases {
            assert_eq!(login(text), password.map(|it| ("ann".into(), it.into())), "{text}");
        }
    }
}
