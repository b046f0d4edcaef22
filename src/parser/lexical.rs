//! From text to tokens, with the mistakes within a token told in PostgreSQL's words.

use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, TokenizerError};

use super::dialect::Dialect;
use super::source::Source;
use super::statement_parser::error_at;
use super::without_passwords;
use crate::error::{Error, Result, sql_error};
use crate::limits::MAX_TOKENS;

/// The smallest statement takes as much memory as this many tokens.
const TOKENS_PER_STATEMENT: usize = 25;
/// Whitespace does not reach the syntax tree, so this many spaces are charged as one token.
const SPACES_PER_TOKEN: usize = 4;
/// Room for up to this many tokens is made at once, since growing the list copies it.
const MAX_RESERVED_TOKENS: usize = 8192;

/// One byte of text can become a token of a hundred bytes, so tokens are counted as they are made.
/// The tokenizer can be stopped only by unwinding, which here runs no panic hook.
pub fn tokenize(
    sql: &str,
    source: &Source,
    mut admit: impl FnMut(usize) -> Result<()>,
) -> Result<Vec<TokenWithSpan>> {
    let (mut tokens, mut count, mut spaces) =
        (Vec::with_capacity(MAX_RESERVED_TOKENS.min(sql.len() / 3)), 0, 0);
    let counted = |token: TokenWithSpan| {
        count += if token.token == Token::SemiColon { TOKENS_PER_STATEMENT } else { 1 };
        spaces += usize::from(matches!(token.token, Token::Whitespace(_)));
        let verdict = match count > MAX_TOKENS {
            true => {
                Err(sql_error!(ProgramLimitExceeded, "query has more than {MAX_TOKENS} tokens"))
            }
            false => admit(count - spaces + spaces / SPACES_PER_TOKEN),
        };
        verdict.map_or_else(|refusal| resume_unwind(Box::new(refusal)), |()| token)
    };
    let outcome = catch_unwind(AssertUnwindSafe(|| {
        Tokenizer::new(&Dialect::for_tokens_of(sql), sql)
            .tokenize_with_location_into_buf_with_mapper(&mut tokens, counted)
    }));
    match outcome {
        Ok(Ok(())) => Ok(tokens),
        Ok(Err(error)) => Err(explain(&error, sql, source)),
        Err(cause) => Err(*cause.downcast::<Error>().unwrap_or_else(|other| resume_unwind(other))),
    }
}

fn explain(error: &TokenizerError, sql: &str, source: &Source) -> Error {
    let rest = source.slice(error.location.span_to(source.end()));
    let unterminated = |what| match without_passwords(sql) == sql {
        true => sql_error!(SyntaxError, "unterminated {what} at or near \"{rest}\""),
        false => sql_error!(SyntaxError, "unterminated {what}"),
    };
    let explained = match rest.as_bytes() {
        [b'\'', ..] => unterminated("quoted string"),
        [b'"', ..] => unterminated("quoted identifier"),
        [b'e' | b'E', b'\'', body @ ..] => {
            bad_escape(body).unwrap_or_else(|| unterminated("quoted string"))
        }
        _ => sql_error!(SyntaxError, "{}", error.message.to_lowercase()),
    };
    error_at(explained, error.location)
}

/// Returns the mistake in the escape string that `rest` starts within, or `None` if it is
/// unterminated.
fn bad_escape(mut rest: &[u8]) -> Option<Error> {
    let mut bytes = Vec::new();
    loop {
        let (radix, most, digits) = match rest {
            [] => return None,
            [b'\\', b'x', tail @ ..] => (16, 2, tail),
            [b'\\', b'u', tail @ ..] => (16, 4, tail),
            [b'\\', b'U', tail @ ..] => (16, 8, tail),
            [b'\\', b'0'..=b'7', ..] => (8, 3, &rest[1..]),
            [b'\'', b'\'', tail @ ..] | [b'\\', _, tail @ ..] => (10, 0, tail),
            [b'\'', ..] => break,
            [_, tail @ ..] => (10, 0, tail),
        };
        let values = digits.iter().take(most).map_while(|byte| char::from(*byte).to_digit(radix));
        let (count, value) = values.fold((0, 0), |(count, sum), it| (count + 1, sum * radix + it));
        match most {
            4.. if count < most => {
                let error = sql_error!(InvalidEscapeSequence, "invalid Unicode escape");
                return Some(error.with_hint("Unicode escapes must be \\uXXXX or \\UXXXXXXXX."));
            }
            4.. if !(1..=u32::from(char::MAX)).contains(&value) => {
                return Some(sql_error!(SyntaxError, "invalid Unicode escape value"));
            }
            2..4 if count > 0 => bytes.push(value as u8),
            _ => bytes.push(b' '),
        }
        rest = &digits[count..];
    }
    let invalid = str::from_utf8(&bytes).err().map(|error| bytes[error.valid_up_to()]);
    Some(match invalid.or(bytes.contains(&0).then_some(0)) {
        Some(byte) => sql_error!(
            CharacterNotInRepertoire,
            "invalid byte sequence for encoding \"UTF8\": {byte:#04x}"
        ),
        None => Error::unsupported("a character that is spelled by several escapes"),
    })
}

/// Refuses the tokens that sqlparser's tokenizer accepts and PostgreSQL's does not.
pub fn check(tokens: &[TokenWithSpan], source: &Source) -> Result<()> {
    for (index, TokenWithSpan { token, span }) in tokens.iter().enumerate() {
        let error = match (token, tokens.get(index + 1)) {
            (Token::Word(word), _) if word.value.is_empty() => {
                sql_error!(SyntaxError, "zero-length delimited identifier")
            }
            (Token::Number(..), Some(TokenWithSpan { token: Token::Word(word), span: next }))
                if word.quote_style.is_none() =>
            {
                let junk = source.slice(span.union(next));
                sql_error!(SyntaxError, "trailing junk after numeric literal at or near \"{junk}\"")
            }
            (Token::Word(word), Some(TokenWithSpan { token: Token::Ampersand, span: _ }))
                if word.quote_style.is_none()
                    && word.value.eq_ignore_ascii_case("u")
                    && matches!(tokens.get(index + 2).map(|it| &it.token),
                        Some(Token::Word(name)) if name.quote_style.is_some()) =>
            {
                Error::unsupported("a name with Unicode escapes")
            }
            _ => continue,
        };
        return Err(error_at(error, span.start));
    }
    Ok(())
}
