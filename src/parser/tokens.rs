//! Restates, in tokens, what sqlparser's query grammar lacks and has no hook for.
//!
//! | written | read as |
//! |---|---|
//! | `TABLE t` | `SELECT * FROM t` |
//! | `FOR NO KEY UPDATE`, `FOR KEY SHARE` | `FOR UPDATE`, `FOR SHARE` |
//! | `FETCH FIRST (n) ROWS` | `LIMIT (n) FETCH FIRST ROWS` |
//! | `RANGE '1 day' PRECEDING` | `RANGE ('1 day') PRECEDING`, which keeps the string untyped |
//! | `FOR READ ONLY`, `GROUP BY ALL` | nothing, `GROUP BY` |
//! | `[USING INDEX] TABLESPACE pg_default` after a list | nothing |
//! | `NATIONAL CHARACTER` | `CHARACTER` |
//!
//! Syntax that has no such equivalent is replaced by one of the [`markers`](super::markers).

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Word};

use super::keywords;
use super::markers::{ALL_FIELDS, DISTINCT, EXCLUSIONS, ROWS_FROM};
use super::source::Source;
use super::traversal::mark_clauses;

/// Whether `tokens` starts with these unquoted words and parentheses.
pub fn spells<'a>(mut tokens: impl Iterator<Item = &'a Token>, phrase: &str) -> bool {
    phrase.split(' ').all(|expected| match tokens.next() {
        Some(Token::Word(word)) => {
            word.quote_style.is_none() && word.value.eq_ignore_ascii_case(expected)
        }
        Some(Token::LParen) => expected == "(",
        Some(Token::RParen) => expected == ")",
        _ => false,
    })
}

pub fn restate(mut tokens: Vec<TokenWithSpan>, source: &Source) -> Vec<TokenWithSpan> {
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let mut rewriter = TokenRewriter {
        output: Vec::with_capacity(tokens.len()),
        input: tokens.into_iter(),
        open: Vec::new(),
        open_brackets: 0,
        update_depth: None,
        source,
    };
    while let Some(token) = rewriter.input.next() {
        rewriter.take(token);
    }
    rewriter.output
}

struct TokenRewriter<'a> {
    input: std::vec::IntoIter<TokenWithSpan>,
    output: Vec<TokenWithSpan>,
    /// Where in `output` each unclosed parenthesis is.
    open: Vec<usize>,
    open_brackets: usize,
    /// Within an UPDATE and before its RETURNING, how many parentheses are open around it.
    update_depth: Option<usize>,
    source: &'a Source<'a>,
}

fn keyword_of(token: Option<&TokenWithSpan>) -> Option<Keyword> {
    if let Token::Word(word) = &token?.token { Some(word.keyword) } else { None }
}

pub fn words(phrase: &str, span: Span) -> impl Iterator<Item = TokenWithSpan> {
    phrase.split(' ').map(move |word| TokenWithSpan::new(Token::make_keyword(word), span))
}

pub fn unwritable_name(value: String) -> Token {
    Token::Word(Word { value, quote_style: None, keyword: Keyword::NoKeyword })
}

impl TokenRewriter<'_> {
    fn take(&mut self, mut next: TokenWithSpan) {
        let span = next.span;
        match &mut next.token {
            Token::Word(word) => {
                if keywords::is_foreign(word.keyword) || self.behind(0) == &Token::Period {
                    word.keyword = Keyword::NoKeyword;
                }
                return self.take_word(word.keyword, next);
            }
            Token::LParen => self.open.push(self.output.len()),
            Token::RParen => {
                if let Some(start) = self.open.pop() {
                    self.update_depth.take_if(|depth| *depth > self.open.len());
                    return self.close(start, next);
                }
            }
            Token::LBracket => self.open_brackets += 1,
            Token::RBracket => self.open_brackets = self.open_brackets.saturating_sub(1),
            Token::SemiColon => self.update_depth = None,
            Token::Eq => self.name_subscripted_target(),
            Token::Mul if self.behind(0) == &Token::Period && self.behind(1) == &Token::RParen => {
                next.token = Token::Placeholder(ALL_FIELDS.into());
            }
            // Strings on successive lines are one string.
            Token::SingleQuotedString(rest) => {
                if let Some(last) = self.output.last_mut()
                    && let Token::SingleQuotedString(text) = &mut last.token
                    && last.span.end.line < span.start.line
                {
                    text.push_str(rest);
                    last.span.end = span.end;
                    return;
                }
                if self.frame_bound_is_next() {
                    let [open, close] =
                        [Token::LParen, Token::RParen].map(|token| TokenWithSpan::new(token, span));
                    return self.output.extend([open, next, close]);
                }
            }
            Token::CustomBinaryOperator(symbol) => {
                if let Some(parts) = split_signs(symbol) {
                    if parts.first() == Some(&Token::Eq) {
                        self.name_subscripted_target();
                    }
                    return self.output.extend(spread(parts, span.start));
                }
            }
            _ => {}
        }
        self.output.push(next);
    }

    fn take_word(&mut self, keyword: Keyword, mut next: TokenWithSpan) {
        let span = next.span;
        let previous = keyword_of(self.output.last());
        match keyword {
            Keyword::UPDATE if previous != Some(Keyword::FOR) => {
                self.update_depth = Some(self.open.len());
            }
            Keyword::RETURNING => self.update_depth = None,
            Keyword::FOR if self.follows("read only") => return self.skip(2),
            Keyword::USING if self.follows("index tablespace pg_default") => return self.skip(3),
            Keyword::TABLESPACE
                if self.behind(0) == &Token::RParen && self.follows("pg_default") =>
            {
                return self.skip(1);
            }
            Keyword::NATIONAL if self.national_begins_a_type() => return,
            Keyword::BY if previous == Some(Keyword::GROUP) && self.follows("all") => self.skip(1),
            Keyword::BY if previous == Some(Keyword::GROUP) && self.follows(DISTINCT) => {
                self.skip(1);
                let marker = [Token::Placeholder(DISTINCT.into()), Token::Comma];
                self.output.push(next);
                return self.output.extend(marker.map(|token| TokenWithSpan::new(token, span)));
            }
            Keyword::TABLE if self.table_is_a_query() => {
                self.output.extend(words("SELECT", span));
                self.output.push(TokenWithSpan::new(Token::Mul, span));
                return self.output.extend(words("FROM", span));
            }
            Keyword::FOR if self.follows("no key update") => self.skip(2),
            Keyword::FOR if self.follows("key share") => self.skip(1),
            Keyword::OF if keyword_of(self.output.iter().nth_back(1)) == Some(Keyword::FOR) => {
                let separators = self.input.as_mut_slice().iter_mut().skip(1).step_by(2);
                for comma in separators.take_while(|token| token.token == Token::Comma) {
                    comma.token = Token::Period;
                }
            }
            Keyword::ROWS if self.rows_from_is_a_call() => {
                self.skip(1);
                next.token = unwritable_name(ROWS_FROM.into());
            }
            Keyword::EXCLUDE if self.move_exclusion(span) => return,
            _ => {}
        }
        self.output.push(next);
    }

    /// Closes the parenthesis that opens at index `start` of the output.
    fn close(&mut self, start: usize, parenthesis: TokenWithSpan) {
        let span = parenthesis.span;
        let before = |back: usize| keyword_of(self.output.get(start.checked_sub(back)?));
        match (before(2), before(1)) {
            (Some(Keyword::FETCH), Some(Keyword::FIRST | Keyword::NEXT)) => {
                self.output.splice(start - 2..start, words("LIMIT", span));
                self.output.push(parenthesis);
                return self.output.extend(words("FETCH FIRST", span));
            }
            (Some(Keyword::ON), Some(Keyword::CONFLICT)) => self.name_conflict_entries(start + 1),
            (_, Some(Keyword::AS | Keyword::MATERIALIZED)) => {
                if let Some((with, length)) = mark_clauses(self.input.as_slice()) {
                    self.skip(length);
                    let open = self.output[start].clone();
                    self.output.splice(start..start, [open].into_iter().chain(with));
                    self.output.push(parenthesis.clone());
                }
            }
            _ => {}
        }
        self.output.push(parenthesis);
    }

    /// Turns each expression in the list of ON CONFLICT into a marker that holds its text.
    fn name_conflict_entries(&mut self, start: usize) {
        let list = self.output.split_off(start);
        let mut depth = 0isize;
        let entries = list.split(|token| {
            depth += isize::from(token.token == Token::LParen);
            depth -= isize::from(token.token == Token::RParen);
            depth == 0 && token.token == Token::Comma
        });
        for (index, entry) in entries.enumerate() {
            self.output.extend((index > 0).then(|| TokenWithSpan::wrap(Token::Comma)));
            if let [first, .., last] = entry {
                let span = first.span.start.span_to(last.span.end);
                let name = unwritable_name(format!("({})", self.source.slice(span)));
                self.output.push(TokenWithSpan::new(name, span));
            } else {
                self.output.extend_from_slice(entry);
            }
        }
    }

    /// Turns the `a[1]` before the `=` of a SET list into a marker that holds its text.
    fn name_subscripted_target(&mut self) {
        let is_in_list = self.update_depth == Some(self.open.len()) && self.open_brackets == 0;
        if !is_in_list || self.behind(0) != &Token::RBracket {
            return;
        }
        let mut depth = 0isize;
        let name = self.output.iter().rposition(|TokenWithSpan { token, span: _ }| {
            depth += isize::from(*token == Token::RBracket);
            depth -= isize::from(*token == Token::LBracket);
            depth == 0 && *token != Token::LBracket
        });
        let Some(start @ 1..) = name else { return };
        if let [before, first, .., last] = &self.output[start - 1..]
            && (before.token == Token::Comma || keyword_of(Some(before)) == Some(Keyword::SET))
        {
            let span = first.span.union(&last.span);
            let name = unwritable_name(self.source.slice(span).to_owned());
            self.output.truncate(start);
            self.output.push(TokenWithSpan::new(name, span));
        }
    }

    /// Turns a frame's EXCLUDE clause into a marker. Returns false if this EXCLUDE is only a name.
    fn move_exclusion(&mut self, span: Span) -> bool {
        let ends_frame = matches!(
            keyword_of(self.output.last()),
            Some(Keyword::PRECEDING | Keyword::FOLLOWING | Keyword::ROW)
        );
        let mut clauses = EXCLUSIONS.iter().map(|(clause, _)| clause);
        let clause = clauses.find(|clause| self.follows(&clause["exclude ".len()..]));
        let (true, Some(clause), Some(open)) = (ends_frame, clause, self.open.last()) else {
            return false;
        };
        let mut at = open + 1;
        let starts_clause = matches!(
            keyword_of(self.output.get(at)),
            Some(Keyword::PARTITION | Keyword::ORDER)
                | Some(Keyword::ROWS | Keyword::RANGE | Keyword::GROUPS)
        );
        at += usize::from(!starts_clause);
        let marker = TokenWithSpan::new(Token::Placeholder((*clause).into()), span);
        if spells(self.output[at..].iter().map(|token| &token.token), "partition by") {
            self.output.splice(at + 2..at + 2, [marker, TokenWithSpan::new(Token::Comma, span)]);
        } else {
            self.output.splice(at..at, words("PARTITION BY", span).chain([marker]));
        }
        self.skip(clause.matches(' ').count());
        true
    }

    fn frame_bound_is_next(&self) -> bool {
        use Keyword::*;
        let behind = |distance| keyword_of(self.output.iter().nth_back(distance));
        matches!(
            (behind(1), behind(0)),
            (_, Some(ROWS | RANGE | GROUPS))
                | (Some(ROWS | RANGE | GROUPS), Some(BETWEEN))
                | (Some(PRECEDING | FOLLOWING | ROW), Some(AND))
        )
    }

    fn table_is_a_query(&self) -> bool {
        const INTRODUCERS: [&str; 12] = [
            "alter",
            "create",
            "describe",
            "drop",
            "foreign",
            "into",
            "lock",
            "on",
            "temp",
            "temporary",
            "truncate",
            "unlogged",
        ];
        let name = keyword_of(self.input.as_slice().first());
        name.is_some_and(|name| name == Keyword::ONLY || !keywords::is_reserved(name))
            && !INTRODUCERS.iter().any(|word| spells([self.behind(0)].into_iter(), word))
    }

    /// A column may be named `national` too: `(national char(2))`.
    fn national_begins_a_type(&self) -> bool {
        let is_column = matches!(self.behind(0), Token::LParen | Token::Comma)
            || matches!(
                keyword_of(self.output.last()),
                Some(Keyword::ADD | Keyword::COLUMN | Keyword::EXISTS)
            );
        !is_column && (self.follows("character") || self.follows("char"))
    }

    /// A column may be named `rows` too: `SELECT rows FROM (SELECT ...)`.
    fn rows_from_is_a_call(&self) -> bool {
        let [_, open, name, after, ..] = self.input.as_slice() else { return false };
        let is_name = |word| word != Keyword::VALUES && !keywords::is_reserved(word);
        self.follows("from")
            && open.token == Token::LParen
            && keyword_of(Some(name)).is_some_and(is_name)
            && matches!(after.token, Token::LParen | Token::Period)
    }

    fn behind(&self, distance: usize) -> &Token {
        self.output.iter().nth_back(distance).map_or(&Token::EOF, |token| &token.token)
    }

    fn follows(&self, phrase: &str) -> bool {
        spells(self.input.as_slice().iter().map(|token| &token.token), phrase)
    }

    fn skip(&mut self, count: usize) {
        self.input.by_ref().take(count).for_each(drop);
    }
}

/// No operator of standard characters ends in a sign, so `a<>-1` compares `a` with `-1`.
fn split_signs(symbol: &str) -> Option<Vec<Token>> {
    let head = symbol.trim_end_matches(['+', '-']);
    let operator = match head {
        "=" => Token::Eq,
        "<" => Token::Lt,
        ">" => Token::Gt,
        "<=" => Token::LtEq,
        ">=" => Token::GtEq,
        "<>" => Token::Neq,
        "<<" => Token::ShiftLeft,
        ">>" => Token::ShiftRight,
        "->" => Token::Arrow,
        "->>" => Token::LongArrow,
        "*" => Token::Mul,
        "/" => Token::Div,
        "+" | "-" | "" => return Some(symbol.chars().map(sign).collect()),
        _ => return None,
    };
    Some([operator].into_iter().chain(symbol[head.len()..].chars().map(sign)).collect())
}

fn sign(symbol: char) -> Token {
    if symbol == '+' { Token::Plus } else { Token::Minus }
}

/// Gives the tokens consecutive spans, starting from `at`.
fn spread(tokens: Vec<Token>, mut at: Location) -> impl Iterator<Item = TokenWithSpan> {
    tokens.into_iter().map(move |token| {
        let start = at;
        at.column += token.to_string().len() as u64;
        TokenWithSpan::at(token, start, at)
    })
}
