//! A place in the text, and the tokens that both languages have. Every method skips spaces and comments first.

use crate::{Diagnostic, MAX_NESTING, MAX_TEXT_BYTES};

pub(super) type Parsed<T> = Result<T, Diagnostic>;

/// Text that is skipped may nest more deeply than what is parsed: a location has a level for each Python frame.
const MOST_SKIPPED_DEPTH: usize = 4 * MAX_NESTING;

#[derive(Clone)]
pub(super) struct Cursor<'a> {
    pub text: &'a str,
    at: usize,
    depth: usize,
    /// About what the syntax tree takes so far.
    tree_bytes: usize,
}

pub(super) fn is_word_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || matches!(c, '_' | '.' | '$')
}

impl<'a> Cursor<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            at: 0,
            depth: 0,
            tree_bytes: 0,
        }
    }

    /// The text from the next token on.
    pub fn rest(&mut self) -> &'a str {
        loop {
            let rest = self.text[self.at..].trim_ascii_start();
            self.at = self.text.len() - rest.len();
            let end = match rest.as_bytes() {
                [b'/', b'/', ..] => "\n",
                [b'/', b'*', ..] => "*/",
                _ => return rest,
            };
            self.at += rest.find(end).map_or(rest.len(), |at| at + end.len());
        }
    }

    pub fn offset(&mut self) -> usize {
        self.text.len() - self.rest().len()
    }

    pub fn peek(&mut self) -> Option<char> {
        self.rest().chars().next()
    }

    pub fn sees(&mut self, token: &str) -> bool {
        self.rest().starts_with(token)
    }

    /// Whether `c` comes next with no space before it.
    pub fn touches(&self, c: char) -> bool {
        self.text[self.at..].starts_with(c)
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let seen = self.sees(token);
        self.at += if seen { token.len() } else { 0 };
        seen
    }

    pub fn error(&mut self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::new(self.offset(), message)
    }

    pub fn expected(&mut self, what: &str) -> Diagnostic {
        let ending = if self.peek().is_none() {
            ", but the text ends"
        } else {
            ""
        };
        self.error(format!("expected {what}{ending}"))
    }

    pub fn expect(&mut self, token: &str) -> Parsed<()> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{token}`")))
        }
    }

    pub fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let rest = self.rest();
        let token = &rest[..rest.find(|c| !belongs(c)).unwrap_or(rest.len())];
        self.at += token.len();
        token
    }

    pub fn word(&mut self) -> Parsed<&'a str> {
        Some(self.take_while(is_word_char))
            .filter(|word| !word.is_empty())
            .ok_or_else(|| self.expected("a name"))
    }

    pub fn size(&mut self) -> Parsed<usize> {
        let mut start = self.clone();
        self.take_while(|c| c.is_ascii_digit())
            .parse()
            .map_err(|_| start.expected("a size"))
    }

    /// The text between quotes, with its escapes as they are.
    pub fn string(&mut self) -> Parsed<&'a str> {
        let start = self.offset();
        self.expect("\"")?;
        loop {
            let rest = &self.text.as_bytes()[self.at..];
            match rest
                .iter()
                .position(|&byte| byte == b'"' || byte == b'\\')
                .map(|at| (at, rest[at]))
            {
                Some((at, b'"')) => {
                    self.at += at + 1;
                    return Ok(&self.text[start + 1..self.at - 1]);
                }
                Some((at, _)) if at + 2 <= rest.len() => self.at += at + 2,
                _ => return Err(Diagnostic::new(start, "this string never ends")),
            }
        }
    }

    /// The text inside the bracket that comes next, which is skipped with all it holds.
    pub fn bracketed(&mut self) -> Parsed<&'a str> {
        let start = self.offset();
        let mut depth = 0usize;
        loop {
            self.take_while(|c| !"\"()[]{}<>-".contains(c));
            match self.peek() {
                Some('"') => drop(self.string()?),
                Some('-') => drop(self.eat("->") || self.eat("-")),
                Some(c @ ('(' | '[' | '{' | '<' | ')' | ']' | '}' | '>')) => {
                    self.at += 1;
                    depth = if "([{<".contains(c) {
                        depth + 1
                    } else {
                        depth.saturating_sub(1)
                    };
                    if depth > MOST_SKIPPED_DEPTH {
                        return Err(Diagnostic::new(
                            start,
                            format!("this nests more than {MOST_SKIPPED_DEPTH} deep"),
                        ));
                    }
                    if depth == 0 {
                        return self
                            .text
                            .get(start + 1..self.at - 1)
                            .ok_or_else(|| Diagnostic::new(start, "expected a bracket"));
                    }
                }
                _ => return Err(Diagnostic::new(start, "this bracket is never closed")),
            }
        }
    }

    /// Counts `count` more of `T` in the syntax tree, which can take fifty times its text.
    pub fn hold<T>(&mut self, count: usize) -> Parsed<()> {
        self.tree_bytes += count * size_of::<T>();
        if self.tree_bytes > MAX_TEXT_BYTES {
            let limit = MAX_TEXT_BYTES >> 20;
            return Err(self.error(format!(
                "once parsed, the program is past the limit of {limit} MiB; use a loop such as lax.scan"
            )));
        }
        Ok(())
    }

    pub fn push<T>(&mut self, items: &mut Vec<T>, item: T) -> Parsed<()> {
        // Most lists have one or two items, and a vector would start with room for four.
        if items.len() < 4 {
            items.reserve_exact(1);
        }
        self.hold::<T>(1).map(|()| items.push(item))
    }

    /// Guards recursion against text that nests without end.
    pub fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Parsed<T>) -> Parsed<T> {
        self.enter()?;
        let parsed = parse(self);
        self.leave();
        parsed
    }

    pub fn enter(&mut self) -> Parsed<()> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            Err(self.error(format!("this nests more than {MAX_NESTING} deep")))
        } else {
            Ok(())
        }
    }

    pub fn leave(&mut self) {
        self.depth -= 1;
    }

    /// Items between brackets, with commas between them.
    pub fn list<T>(&mut self, open: &str, close: &str, mut item: impl FnMut(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.expect(open)?;
        self.nested(|cursor| {
            let mut items = Vec::new();
            while !cursor.eat(close) {
                item(cursor).and_then(|item| cursor.push(&mut items, item))?;
                if !cursor.sees(close) && !cursor.eat(",") {
                    return Err(cursor.expected(&format!("`,` or `{close}`")));
                }
            }
            Ok(items)
        })
    }
}
