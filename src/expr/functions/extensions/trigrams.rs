//! pg_trgm's measures of how alike two texts are.
//!
//! A text is split into words of letters and digits, in lower case. Each word gets two spaces before
//! it and one after it, and every three neighbouring characters of that are a *trigram*. The
//! similarity of two sets of trigrams is the size of their intersection over that of their union.

use hashbrown::HashSet;

use crate::expr::prelude::*;
use crate::types::Locale;

const THRESHOLD: &str = "pg_trgm.similarity_threshold";
const WORD_THRESHOLD: &str = "pg_trgm.word_similarity_threshold";
const STRICT_THRESHOLD: &str = "pg_trgm.strict_word_similarity_threshold";

const PAIR: &[Param] = &[TEXT, TEXT];

// The operators that compare with a threshold read a setting, so no materialized view may use them.
pub(super) static FUNCTIONS: &[Function] = &[
    scalar("show_trgm", &[TEXT], TEXT_ARRAY, show_trigrams),
    scalar("similarity", PAIR, FLOAT4, |call| ok(similarity(call)?)),
    scalar("<->", PAIR, FLOAT4, |call| ok(1.0 - similarity(call)?)),
    scalar("%", PAIR, BOOL, |call| reaches(call, similarity(call)?, THRESHOLD)).stable(),
    scalar("word_similarity", PAIR, FLOAT4, |call| ok(in_part(call, 0)?)),
    scalar("<<->", PAIR, FLOAT4, |call| ok(1.0 - in_part(call, 0)?)),
    scalar("<->>", PAIR, FLOAT4, |call| ok(1.0 - in_part(call, 1)?)),
    scalar("<%", PAIR, BOOL, |call| reaches(call, in_part(call, 0)?, WORD_THRESHOLD)).stable(),
    scalar("%>", PAIR, BOOL, |call| reaches(call, in_part(call, 1)?, WORD_THRESHOLD)).stable(),
    scalar("strict_word_similarity", PAIR, FLOAT4, |call| ok(in_words(call, 0)?)),
    scalar("<<<->", PAIR, FLOAT4, |call| ok(1.0 - in_words(call, 0)?)),
    scalar("<->>>", PAIR, FLOAT4, |call| ok(1.0 - in_words(call, 1)?)),
    scalar("<<%", PAIR, BOOL, |call| reaches(call, in_words(call, 0)?, STRICT_THRESHOLD)).stable(),
    scalar("%>>", PAIR, BOOL, |call| reaches(call, in_words(call, 1)?, STRICT_THRESHOLD)).stable(),
    scalar("show_limit", &[], FLOAT4, |call| ok(threshold(call, THRESHOLD)? as f32)).stable(),
    scalar("set_limit", &[FLOAT4], FLOAT4, |call| {
        call.session()?.set_setting(THRESHOLD, &call.float4(0)?.to_string(), false)?;
        ok(threshold(call, THRESHOLD)? as f32)
    })
    .volatile(),
];

type Trigram = [char; 3];

fn threshold(call: &Call, setting: &str) -> Result<f64> {
    let text = call.session()?.setting(setting)?;
    text.parse().map_err(|_| sql_error!(InternalError, "{setting} is not a number"))
}

fn reaches(call: &Call, similarity: f32, setting: &str) -> Result<Datum> {
    ok(f64::from(similarity) >= threshold(call, setting)?)
}

/// Returns the trigrams of an argument in the order of the text, with repeats.
fn trigrams(call: &Call, argument: usize) -> Result<Vec<Trigram>> {
    let text = call.text(argument)?;
    // A set of the trigrams may be made beside the list, and takes up to twice as much.
    call.check_size(3 * size_of::<Trigram>() * text.len())?;
    let mut trigrams = Vec::with_capacity(text.len() + 1);
    let locale = Locale::current();
    let words = text.split(|it| !locale.is_alphanumeric(it)).filter(|it| !it.is_empty());
    for word in words {
        let mut window = [' '; 3];
        for letter in word.chars().map(|it| locale.lower_char(it)).chain([' ']) {
            window = [window[1], window[2], letter];
            trigrams.push(window);
        }
    }
    Ok(trigrams)
}

fn sorted_set(mut trigrams: Vec<Trigram>) -> Vec<Trigram> {
    trigrams.sort_unstable();
    trigrams.dedup();
    trigrams
}

fn show_trigrams(call: &Call) -> Result<Datum> {
    let texts = sorted_set(trigrams(call, 0)?).into_iter().map(|it| ok(String::from_iter(it)));
    Ok(Datum::array(call.gather(texts)?))
}

fn ratio(shared: usize, first: usize, second: usize) -> f32 {
    if shared == 0 { 0.0 } else { shared as f32 / (first + second - shared) as f32 }
}

fn similarity(call: &Call) -> Result<f32> {
    let (first, second) = (sorted_set(trigrams(call, 0)?), sorted_set(trigrams(call, 1)?));
    let shared = first.iter().filter(|it| second.binary_search(it).is_ok()).count();
    Ok(ratio(shared, first.len(), second.len()))
}

fn in_part(call: &Call, sought: usize) -> Result<f32> {
    best_extent(call, sought, false)
}

fn in_words(call: &Call, sought: usize) -> Result<f32> {
    best_extent(call, sought, true)
}

/// Returns the greatest similarity of the argument `sought` to an *extent* of the other, which is a
/// run of its trigrams.
///
/// Each possible end is tried in turn. As in PostgreSQL, the start only ever moves forwards, so the
/// search can miss the best extent.
fn best_extent(call: &Call, sought: usize, is_whole_words: bool) -> Result<f32> {
    let (wanted, text) = (sorted_set(trigrams(call, sought)?), trigrams(call, 1 - sought)?);
    let is_wanted = |trigram: &Trigram| wanted.binary_search(trigram).is_ok();
    let may_start = |it: &Trigram| !is_whole_words || it[1] == ' ';
    let may_end = |it: &Trigram| if is_whole_words { it[2] == ' ' } else { is_wanted(it) };
    let first = if is_whole_words { Some(0) } else { text.iter().position(is_wanted) };
    let Some(mut start) = first else { return Ok(0.0) };
    let (mut best, mut seen, pace) = (0.0_f32, HashSet::new(), call.pace());
    for end in (0..text.len()).filter(|end| may_end(&text[*end])) {
        pace.step(end + 1 - start)?;
        seen.clear();
        let (mut shared, mut best_here) = (0, 0.0);
        let earliest = start;
        for place in (earliest..=end).rev() {
            shared += usize::from(seen.insert(text[place]) && is_wanted(&text[place]));
            let score = ratio(shared, wanted.len(), seen.len());
            if may_start(&text[place]) && score >= best_here {
                (best_here, start) = (score, place);
            }
        }
        best = best.max(best_here);
    }
    Ok(best)
}
