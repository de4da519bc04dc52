//! MLIR locations: the Python line or the layer of an op, and the name of an argument.

use std::collections::HashMap;
use std::sync::Arc;

use super::cursor::{Cursor, is_word_char};
use crate::MAX_NESTING;

/// An argument with a longer name goes by its position.
const LONGEST_LABEL: usize = 1002;
/// Ops whose locations come after these have none in messages.
const MOST_ALIASES: usize = 2 * crate::MAX_INSTRUCTIONS;

/// A location has an alias for each Python frame.
const MOST_ALIAS_DEPTH: usize = 4 * MAX_NESTING;

/// `tallix.onnx` puts a node's ops in a scope of this name, followed by the layer's and a closing bracket.
const LAYER_SCOPE: &str = "tallix.layer[";
/// What a source starts with if it is a layer.
const LAYER_SOURCE: &str = "layer ";

/// A line of Python, or a layer of an imported model.
#[derive(Clone)]
struct Line {
    text: Arc<str>,
    /// As opposed to a library's.
    is_users: bool,
}

/// The layer that an op's name, such as `jit(f)/tallix.layer[fc]/add`, is in. MLIR's escapes stay, as in a path.
fn layer(name: &str) -> Option<Line> {
    let (_, rest) = name.split_once(LAYER_SCOPE)?;
    let (layer, _) = rest.split_once(']')?;
    Some(Line {
        text: format!("{LAYER_SOURCE}{layer:.200}").into(),
        is_users: true,
    })
}

/// The source of an op that is called from, or nested in, one with the source `outer`. All layers share the functions
/// that they call, so only the caller knows the layer.
pub(crate) fn nested_source(own: Option<&Arc<str>>, outer: Option<&Arc<str>>) -> Option<Arc<str>> {
    let is_layer = |source: &&Arc<str>| source.starts_with(LAYER_SOURCE);
    outer.filter(is_layer).or(own).or(outer).cloned()
}

/// `model.py:12`.
pub(super) fn source_line(path: &str, line: &str) -> Arc<str> {
    format!("{:.200}:{line:.20}", path.rsplit(['/', '\\']).next().unwrap_or(path)).into()
}

pub(super) struct Locations<'a> {
    aliases: HashMap<&'a str, &'a str>,
    lines: HashMap<&'a str, Option<Line>>,
}

impl<'a> Locations<'a> {
    /// Finds the aliases, which may come before or after their uses.
    pub fn new(text: &'a str) -> Self {
        let alias = |line: &'a str| {
            let (name, location) = line.strip_prefix('#')?.split_once(" = loc(")?;
            Some((name, location.trim_end().strip_suffix(')')?))
        };
        Self {
            aliases: text.lines().filter_map(alias).take(MOST_ALIASES).collect(),
            lines: HashMap::new(),
        }
    }

    /// The layer of `location`, or the innermost line of the user's own code in it, or failing that of any code.
    pub fn source(&mut self, location: &'a str) -> Option<Arc<str>> {
        self.line(location, 0).map(|line| line.text)
    }

    fn line(&mut self, location: &'a str, depth: usize) -> Option<Line> {
        if depth >= MOST_ALIAS_DEPTH {
            return None;
        }
        let mut cursor = Cursor::new(location);
        let mut innermost = None;
        loop {
            cursor.take_while(|c| c != '"' && c != '#');
            let found = if cursor.eat("#") {
                self.aliased_line(cursor.take_while(is_word_char), depth)
            } else if let Ok(path) = cursor.string() {
                // A string with no line after it is a name.
                let line = cursor.eat(":").then(|| Line {
                    text: source_line(path, cursor.take_while(|c| c.is_ascii_digit())),
                    is_users: !path.contains("-packages"),
                });
                line.or_else(|| layer(path))
            } else {
                return innermost;
            };
            if found.as_ref().is_some_and(|line| line.is_users) {
                return found;
            }
            innermost = innermost.or(found);
        }
    }

    fn aliased_line(&mut self, alias: &'a str, depth: usize) -> Option<Line> {
        if !self.lines.contains_key(alias) {
            let location = *self.aliases.get(alias)?;
            // The placeholder ends a cycle of aliases.
            self.lines.insert(alias, None);
            let line = self.line(location, depth + 1);
            self.lines.insert(alias, line);
        }
        self.lines[alias].clone()
    }

    /// The name, if `location` is only a name.
    pub fn label(&self, location: &str) -> Option<String> {
        let location = location
            .strip_prefix('#')
            .map_or(Some(location), |alias| self.aliases.get(alias).copied())?;
        // Many parameters may share one alias.
        let mut cursor = Cursor::new(Some(location).filter(|location| location.len() <= LONGEST_LABEL)?);
        cursor.string().ok().filter(|_| cursor.peek().is_none()).map(unescape)
    }
}

/// Undoes MLIR's escapes, which are two hexadecimal digits for a byte or a backslash before a character.
pub(super) fn unescape(text: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = text.as_bytes();
    while let [first, tail @ ..] = rest {
        let escaped_byte = tail.get(..2).and_then(|digits| hex::decode(digits).ok());
        let (byte, length) = match (first, escaped_byte) {
            (b'\\', Some(byte)) => (byte[0], 3),
            (b'\\', None) if !tail.is_empty() => (tail[0], 2),
            _ => (*first, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
