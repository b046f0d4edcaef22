//! SASLprep (RFC 4013) as libpq applies it.

use std::borrow::Cow;

use stringprep::tables;
use unicode_normalization::UnicodeNormalization;

/// Returns the text from which keys are derived. A password that SASLprep prohibits is used as it
/// is. The RFC looks for prohibited characters after normalizing, but libpq looks before, so to it
/// `⅐`, which Unicode 3.2 lacks, is prohibited and does not become `1⁄7`.
pub fn prepared(password: &str) -> Cow<'_, str> {
    let spaced =
        password.chars().map(|it| if tables::non_ascii_space_character(it) { ' ' } else { it });
    let mapped: String = spaced.filter(|it| !tables::commonly_mapped_to_nothing(*it)).collect();
    if mapped.is_empty() || mapped.contains(is_prohibited) || mixes_directions(&mapped) {
        return password.into();
    }
    mapped.nfkc().collect::<String>().into()
}

fn is_prohibited(character: char) -> bool {
    let tables: [fn(char) -> bool; 9] = [
        tables::ascii_control_character,
        tables::non_ascii_control_character,
        tables::private_use,
        tables::non_character_code_point,
        tables::inappropriate_for_plain_text,
        tables::inappropriate_for_canonical_representation,
        tables::change_display_properties_or_deprecated,
        tables::tagging_character,
        tables::unassigned_code_point,
    ];
    tables.iter().any(|lists| lists(character))
}

/// Right-to-left text must start and end with such a character, and hold no left-to-right one.
fn mixes_directions(text: &str) -> bool {
    let is_enclosed =
        text.starts_with(tables::bidi_r_or_al) && text.ends_with(tables::bidi_r_or_al);
    text.contains(tables::bidi_r_or_al) && (!is_enclosed || text.contains(tables::bidi_l))
}
