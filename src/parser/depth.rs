//! Bounds the height of a syntax tree before it is built.
//!
//! sqlparser limits nesting, but builds `1 + 1 + ...` in a loop, and the tree is as high as the
//! chain is long. Whatever then walks, clones or drops it recurses that deep.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::error::{Error, Result, sql_error};
use crate::limits::{MAX_NESTING, MAX_TREE_HEIGHT};

pub fn too_deep() -> Error {
    sql_error!(StatementTooComplex, "statement is too deeply nested")
}

/// What has been seen between one pair of brackets.
#[derive(Default)]
struct Level {
    /// Operators in the current item of a list.
    operators: usize,
    /// Joins and set operations, whose chains run across commas.
    connectives: usize,
    highest_item: usize,
    highest_child: usize,
}

impl Level {
    fn height(&self) -> usize {
        self.highest_item.max(self.operators) + self.connectives + self.highest_child + 1
    }
}

/// Overestimates: every token that is no name or constant counts as an operator.
pub fn check(tokens: &[TokenWithSpan]) -> Result<()> {
    if tokens.len() < MAX_TREE_HEIGHT {
        return Ok(());
    }
    let (mut level, mut enclosing) = (Level::default(), Vec::new());
    for TokenWithSpan { token, span: _ } in tokens {
        let keyword = if let Token::Word(word) = token { Some(word.keyword) } else { None };
        match (token, keyword) {
            (Token::SemiColon, _) => (level, enclosing) = Default::default(),
            (Token::LParen | Token::LBracket, _) | (_, Some(Keyword::CASE)) => {
                level.operators += 1;
                enclosing.push(std::mem::take(&mut level));
            }
            (Token::RParen | Token::RBracket, _) | (_, Some(Keyword::END)) => {
                if let Some(parent) = enclosing.pop() {
                    let child = std::mem::replace(&mut level, parent);
                    level.highest_child = level.highest_child.max(child.height());
                }
            }
            (Token::Comma, _) | (_, Some(Keyword::WHEN)) => {
                level.highest_item = level.highest_item.max(std::mem::take(&mut level.operators));
            }
            (_, Some(Keyword::JOIN | Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT)) => {
                level.connectives += 1;
            }
            (Token::Word(word), Some(Keyword::NoKeyword))
                if !word.value.eq_ignore_ascii_case("isnull") => {}
            (Token::Number(..) | Token::SingleQuotedString(_), _) => {}
            (Token::Placeholder(_) | Token::Period, _) => {}
            _ => level.operators += 1,
        }
        if level.height() > MAX_TREE_HEIGHT || enclosing.len() > MAX_NESTING {
            return Err(too_deep());
        }
    }
    Ok(())
}
