//! The text being parsed, addressed by the tokenizer's lines and columns.

use std::cell::Cell;
use std::ops::Range;

use sqlparser::tokenizer::{Location, Span};

const START: Location = Location { line: 1, column: 1 };

pub struct Source<'a> {
    text: &'a str,
    /// The place last looked up and its byte offset. Look-ups mostly move forward, so resuming
    /// here keeps a script of many statements linear.
    last: Cell<(Location, usize)>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, last: Cell::new((START, 0)) }
    }

    pub fn slice(&self, span: Span) -> &'a str {
        self.text.get(self.range(span)).unwrap_or_default()
    }

    /// Returns the byte offsets of the span.
    pub fn range(&self, span: Span) -> Range<usize> {
        self.seek(span.start).1..self.seek(span.end).1
    }

    pub fn end(&self) -> Location {
        self.seek(Location::new(u64::MAX, 1)).0
    }

    fn seek(&self, target: Location) -> (Location, usize) {
        let (mut at, mut offset) = self.last.get();
        if target < at {
            (at, offset) = (START, 0);
        }
        for character in self.text[offset..].chars() {
            if at >= target {
                break;
            }
            offset += character.len_utf8();
            at = match character {
                '\n' => Location::new(at.line + 1, 1),
                _ => Location::new(at.line, at.column + 1),
            };
        }
        self.last.set((at, offset));
        (at, offset)
    }
}
