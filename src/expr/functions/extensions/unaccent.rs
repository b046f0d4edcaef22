//! `unaccent`, which spells text without accents.
//!
//! Most letters lose their accents by Unicode's decompositions. The tables at the end have those
//! that Unicode does not decompose, such as `ø` and `ß`. The rules never change, so the function is
//! immutable here, although PostgreSQL calls it stable because it reads them from a file.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use hashbrown::HashMap;
use unicode_normalization::char::{decompose_canonical, decompose_compatible};

use crate::expr::prelude::*;
use crate::types::split_names;

pub(super) static FUNCTIONS: &[Function] = &[
    scalar("unaccent", &[TEXT], TEXT, |call| ok(unaccent(call.text(0)?))).infallible(),
    scalar("unaccent", &[TEXT, TEXT], TEXT, |call| {
        check_dictionary(call.text(0)?)?;
        ok(unaccent(call.text(1)?))
    }),
];

/// The extension's own dictionary is the only one, in whichever schema.
fn check_dictionary(name: &str) -> Result<()> {
    if split_names(name, '.').and_then(|mut parts| parts.pop()).as_deref() != Some("unaccent") {
        bail!(UndefinedObject, "text search dictionary \"{name}\" does not exist");
    }
    Ok(())
}

fn unaccent(text: &str) -> String {
    static REPLACEMENTS: LazyLock<HashMap<char, &str>> = LazyLock::new(|| {
        let entries = LETTERS.iter().chain(SIGNS);
        entries.flat_map(|(plain, fancy)| fancy.chars().map(|it| (it, *plain))).collect()
    });
    let mut plain = String::with_capacity(text.len());
    for character in text.chars().filter(|it| !is_accent(*it)) {
        if character.is_ascii() {
            plain.push(character);
        } else if let Some(replacement) = REPLACEMENTS.get(&character) {
            plain.push_str(replacement);
        } else if let Some(letter) = base_letter(character) {
            plain.push(letter);
        } else if let Some(spelling) = ascii_spelling(character) {
            plain.push_str(&spelling);
        } else {
            plain.push(character);
        }
    }
    plain
}

fn is_accent(character: char) -> bool {
    matches!(character, '\u{300}'..='\u{362}' | '\u{20dd}'..='\u{20e0}' | '\u{20e2}'..='\u{20e4}')
}

/// Returns the Latin or Greek letter that an accented one is made from.
fn base_letter(character: char) -> Option<char> {
    let (mut first, mut parts) = (None, 0);
    decompose_canonical(character, |part| {
        first.get_or_insert(part);
        parts += 1;
    });
    first.filter(|it| parts > 1 && matches!(it, 'A'..='Z' | 'a'..='z' | 'Α'..='ω'))
}

/// Spells out a ligature, a fraction, a unit or a full-width form.
fn ascii_spelling(character: char) -> Option<String> {
    SPELLED_OUT.iter().find(|range| range.contains(&u32::from(character)))?;
    let mut spelling = String::new();
    decompose_compatible(character, |part| match part {
        '\u{2044}' | '\u{2215}' => spelling.push('/'),
        _ if is_accent(part) => {}
        _ => spelling.push(part),
    });
    spelling.is_ascii().then_some(spelling)
}

/// Superscripts, `™` and the like could be spelled out too, but PostgreSQL leaves them.
#[rustfmt::skip]
const SPELLED_OUT: &[RangeInclusive<u32>] = &[
    0xbc..=0xbe, 0x132..=0x133, 0x17f..=0x17f, 0x1c4..=0x1cc, 0x1f1..=0x1f3, 0x2024..=0x2026,
    0x203c..=0x203c, 0x2047..=0x2049, 0x2100..=0x2106, 0x2109..=0x211d, 0x2121..=0x2121,
    0x2124..=0x2124, 0x2128..=0x2128, 0x212c..=0x2134, 0x2139..=0x217f, 0x2189..=0x2189,
    0x2474..=0x24b5, 0x2a74..=0x2a76, 0x3371..=0x3377, 0x337a..=0x3394, 0x3399..=0x339e,
    0x33a7..=0x33a7, 0x33a9..=0x33ae, 0x33b0..=0x33df, 0xfb00..=0xfb06, 0xfe10..=0xfe32,
    0xfe35..=0xfe48, 0xfe50..=0xfe6b, 0xff01..=0xff5e, 0x1f100..=0x1f129,
];

/// Each plain spelling, with the characters that get it.
#[rustfmt::skip]
const LETTERS: &[(&str, &str)] = &[
    ("A", "Ⱥᴀ"), ("a", "ᶏẚⱥ"), ("AA", "Ꜳ"), ("aa", "ꜳ"), ("AE", "Æᴁ"), ("ae", "æ"), ("AO", "Ꜵ"),
    ("ao", "ꜵ"), ("AU", "Ꜷ"), ("au", "ꜷ"), ("AV", "ꜸꜺ"), ("av", "ꜹꜻ"), ("AY", "Ꜽ"), ("ay", "ꜽ"),
    ("B", "ƁƂɃʙᴃ"), ("b", "ƀƃɓᵬᶀ"), ("C", "ƇȻᴄꞒ"), ("c", "ƈȼɕꞓ"), ("CE", "₠"), ("Cr", "₢"),
    ("D", "ÐĐƉƊƋᴅᴆꝹ"), ("d", "ðđƌȡɖɗᵭᶁᶑꝱꝺ"), ("db", "ȸ"), ("dz", "ʣʥ"), ("E", "ƐɆᴇ"),
    ("e", "ɇɛᶒᶓⱸ"), ("F", "ƑꜰꝻ"), ("f", "ƒᵮᶂꝼ"), ("G", "ƓǤɢʛꞠ"), ("g", "ǥɠɡᶃꞡ"), ("H", "ĦʜⱧꞪ"),
    ("h", "ħɦɧⱨ"), ("hv", "ƕ"), ("I", "ƖƗɪᵻ"), ("i", "ıɨᶖ"), ("J", "Ɉᴊ"), ("j", "ȷɉɟʝ"),
    ("K", "ƘᴋⱩꝀꝂꝄꞢ"), ("k", "ƙᶄⱪꝁꝃꝅꞣ"), ("L", "ĿŁȽʟᴌⱠⱢꝆꝈ"), ("l", "ŀłƚȴɫɬɭᶅⱡꝇꝉꝲ"), ("LL", "Ỻ"),
    ("ll", "ỻ"), ("ls", "ʪ"), ("lz", "ʫ"), ("M", "ᴍⱮ"), ("m", "ɱᵯᶆꝳ"), ("N", "ŊƝɴꞐꞤ"),
    ("n", "ŋƞȵɲɳᵰᶇꝴꞑꞥ"), ("O", "ØᴏꝊꝌ"), ("o", "øⱺꝋꝍ"), ("OE", "Œɶ"), ("oe", "œ"), ("OI", "Ƣ"),
    ("oi", "ƣ"), ("OO", "Ꝏ"), ("oo", "ꝏ"), ("P", "Ƥᴘ℘ⱣꝐꝒꝔ"), ("p", "ƥᵱᵽᶈꝑꝓꝕ"), ("pH", "㏗"),
    ("Pts", "₧"), ("Q", "ꝖꝘ"), ("q", "ĸʠꝗꝙ"), ("qp", "ȹ"), ("R", "ɌʀⱤꝶꞦ"), ("r", "ɍɼɽɾᵲᵳᶉꝵꞧ"),
    ("Rs", "₹"), ("Rx", "℞"), ("S", "ⱾꜱꞨ"), ("s", "ȿʂᵴᶊẜẝꞩ"), ("SS", "ẞ"), ("ss", "ß"),
    ("T", "ŦƬƮȾᴛꞆ"), ("t", "ŧƫƭȶʈᵵⱦꝷꞇ"), ("TH", "ÞꝤꝦ"), ("th", "þᵺꝥꝧ"), ("TL", "₺"),
    ("ts", "ʦ"), ("U", "Ʉᴜᵾ"), ("u", "ʉᶙ"), ("ue", "ᵫ"), ("V", "ƲᴠỼꝞ"), ("v", "ʋᶌỽⱱⱴꝟ"),
    ("VY", "Ꝡ"), ("vy", "ꝡ"), ("W", "ᴡⱲ"), ("w", "ⱳ"), ("x", "ᶍ"), ("Y", "ƳɎʏỾ"), ("y", "ƴɏỿ"),
    ("Z", "ƵȤᴢⱫⱿ"), ("z", "ƶȥɀʐʑᵶᶎⱬ"), ("Е", "Ё"), ("е", "ё"),
];

#[rustfmt::skip]
const SIGNS: &[(&str, &str)] = &[
    ("!", "¡"), ("\"", "ʺ“”‟″〝〞"), ("'", "ʹʻʼʽˈ‘’‛′"), ("'n", "ŉ"), ("((", "⦅｟"), ("(C)", "©"),
    ("(P)", "℗"), ("(R)", "®"), ("))", "⦆｠"), ("*", "×⁎"), ("+", "˖"), ("+/-", "±"),
    (",", "‚、︑﹑､"), (",,", "„"), ("-", "\u{ad}˗‐‑‒–—―−︱︲﹘"), ("->", "￫"), (".", "。︒｡"),
    ("/", "÷⁄∕"), ("0", "〇"), (":", "ː"), ("<", "˂‹〈︿"), ("<-", "￩"), ("<<", "«≪《︽"),
    (">", "˃›〉﹀"), (">>", "»≫》︾"), ("?", "¿"), ("Fr.", "₣"), ("L.", "₤"), ("[", "⁅〔〘〚︹﹝"),
    ("\\", "∖"), ("]", "⁆〕〙〛︺﹞"), ("^", "˄ˆ"), ("`", "ˋ"), ("|", "∣"), ("||", "‖∥"), ("~", "˜"),
    ("°C", "℃"), ("°F", "℉"),
];
