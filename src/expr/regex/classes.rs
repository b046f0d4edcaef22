//! The named classes of characters, such as `[:alpha:]`, in each locale.

use crate::types::Locale;

/// These are the same in every locale.
const ASCII: [&str; 4] = ["ascii", "blank", "digit", "xdigit"];

/// What the classes hold in glibc's C.UTF-8. The digits of other scripts count as letters there,
/// and a space that does not break counts as punctuation.
const UNICODE: [(&str, &str); 10] = [
    ("alnum", r"\p{Alphabetic}\p{Nd}"),
    ("alpha", r"\p{Alphabetic}[\p{Nd}--0-9]"),
    ("cntrl", r"\p{Cc}"),
    ("graph", r"[^\p{Cc}\p{Cn}\p{Z}]\x{a0}\x{2007}\x{202f}"),
    ("lower", r"\p{Lowercase}\x{1c5}\x{1c8}\x{1cb}\x{1f2}"),
    ("print", r"[^\p{Cc}\p{Cn}\p{Zl}\p{Zp}]"),
    ("punct", r"[^\p{Cc}\p{Cn}\p{Z}\p{Alphabetic}\p{Nd}]\x{a0}\x{2007}\x{202f}"),
    ("space", r"[:space:][\p{Z}--[\x{a0}\x{2007}\x{202f}]]"),
    ("upper", r"\p{Uppercase}\p{Lt}"),
    ("word", r"\p{Alphabetic}\p{Nd}_"),
];

/// The members of a class, as the regex engines spell them between brackets.
pub(super) fn members(name: &str) -> Option<String> {
    match UNICODE.iter().find(|(known, _)| *known == name) {
        Some((_, members)) if Locale::current() == Locale::Unicode => Some((*members).into()),
        None if !ASCII.contains(&name) => None,
        _ => Some(format!("[:{name}:]")),
    }
}
