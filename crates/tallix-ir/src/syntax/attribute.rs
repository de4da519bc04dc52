//! Attributes: how MLIR writes them, and how lowering reads them.

use tallix_tensor::{Cells, ElementType, Literal, TensorType};

use super::cursor::{Cursor, Parsed, is_word_char};
use super::{Type, dense};
use crate::Fault;
use crate::verify::MAX_AXES;

/// An attribute has at most two integers for each axis. A splat could stand for far more.
const MOST_INTEGERS: usize = 2 * MAX_AXES;

#[derive(Clone)]
pub(crate) enum Attribute<'a> {
    /// A number, a keyword, a string or a symbol.
    Text(&'a str),
    List(Vec<Attribute<'a>>),
    Record(Attributes<'a>),
    Dense(Literal),
    /// Complex numbers, whose last axis has the two parts.
    Pairs(Literal),
    /// Something that does not affect what a program computes.
    Skipped,
}

#[derive(Clone, Default)]
pub(crate) struct Attributes<'a>(pub Vec<(&'a str, Attribute<'a>)>);

impl<'a> Attribute<'a> {
    pub fn text(&self) -> Option<&'a str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub fn literal(&self) -> Option<Literal> {
        if let Self::Dense(literal) = self {
            Some(literal.clone())
        } else {
            None
        }
    }

    pub fn pairs(&self) -> Option<Literal> {
        if let Self::Pairs(literal) = self {
            Some(literal.clone())
        } else {
            None
        }
    }

    /// The type of a constant.
    pub fn declared(&self) -> Option<Type> {
        match self {
            Self::Dense(literal) => Some(Type::Tensor(literal.tensor_type())),
            Self::Pairs(pairs) => {
                let (_, shape) = pairs.shape().split_last()?;
                Some(Type::Complex(TensorType::new(pairs.element, shape)))
            }
            _ => None,
        }
    }

    pub fn items(&self) -> &[Self] {
        if let Self::List(items) = self {
            items
        } else {
            std::slice::from_ref(self)
        }
    }

    /// All the integers and booleans in it, however they are nested.
    pub fn integers(&self) -> Option<Vec<i64>> {
        match self {
            Self::Text("true") => Some(vec![1]),
            Self::Text("false") => Some(vec![0]),
            Self::Text(text) => text.parse().ok().map(|value| vec![value]),
            Self::List(items) => items
                .iter()
                .map(Self::integers)
                .collect::<Option<Vec<_>>>()
                .map(|lists| lists.concat()),
            Self::Dense(literal) if !literal.element.is_float() && literal.cells().count() <= MOST_INTEGERS => literal
                .integers()
                .into_iter()
                .map(|value| value.try_into().ok())
                .collect(),
            _ => None,
        }
    }

    pub fn sizes(&self) -> Option<Vec<usize>> {
        self.integers()?
            .into_iter()
            .map(|value| value.try_into().ok())
            .collect()
    }
}

/// Each method takes the names, separated by spaces, that the languages and forms give one attribute.
impl<'a> Attributes<'a> {
    pub fn push(&mut self, name: &'a str, attribute: Attribute<'a>) {
        self.0.push((name, attribute));
    }

    /// Looks inside records too.
    pub fn get(&self, names: &str) -> Option<&Attribute<'a>> {
        let named = self
            .0
            .iter()
            .find(|(name, _)| names.split(' ').any(|wanted| wanted == *name));
        let nested = || {
            self.0.iter().find_map(|(_, value)| {
                if let Attribute::Record(record) = value {
                    record.get(names)
                } else {
                    None
                }
            })
        };
        named.map(|(_, value)| value).or_else(nested)
    }

    /// The attribute as `read` understands it, or `default` if it is absent.
    pub fn read<T>(
        &self,
        names: &str,
        default: Option<T>,
        read: impl FnOnce(&Attribute<'a>) -> Option<T>,
    ) -> Result<T, Fault> {
        let name = names.split(' ').next().unwrap_or(names);
        match self.get(names) {
            Some(attribute) => read(attribute).ok_or_else(|| format!("its attribute `{name}` is malformed").into()),
            None => default.ok_or_else(|| format!("it lacks the attribute `{name}`").into()),
        }
    }

    pub fn text(&self, names: &str) -> Result<&'a str, Fault> {
        self.read(names, None, Attribute::text)
    }

    /// Empty if absent.
    pub fn sizes(&self, names: &str) -> Result<Vec<usize>, Fault> {
        self.read(names, Some(Vec::new()), Attribute::sizes)
    }

    /// One integer for each of `count` things, or `default` for each if there are none.
    pub fn integers_or(&self, names: &str, count: usize, default: i64) -> Result<Vec<i64>, Fault> {
        let fill = |values: Vec<i64>| {
            if values.is_empty() {
                vec![default; count]
            } else {
                values
            }
        };
        self.read(names, Some(fill(Vec::new())), |attribute| {
            attribute.integers().map(fill).filter(|values| values.len() == count)
        })
    }

    pub fn integer(&self, names: &str, default: Option<i64>) -> Result<i64, Fault> {
        self.read(names, default, |attribute| attribute.integers()?.first().copied())
    }

    pub fn size(&self, names: &str, default: Option<usize>) -> Result<usize, Fault> {
        self.read(names, default, |attribute| attribute.sizes()?.first().copied())
    }

    pub fn flag(&self, names: &str, default: bool) -> Result<bool, Fault> {
        Ok(self.integer(names, Some(default.into()))? != 0)
    }

    /// Whether a keyword is there by itself or as the value of one of `names`.
    pub fn says(&self, names: &str, keyword: &str) -> bool {
        self.get(keyword).is_some() || self.get(names).and_then(Attribute::text) == Some(keyword)
    }
}

impl<'a> Cursor<'a> {
    pub fn symbol(&mut self) -> Parsed<&'a str> {
        self.expect("@")?;
        if self.sees("\"") { self.string() } else { self.word() }
    }

    /// Entries `name = value`, or just `name`, between brackets.
    pub fn record(&mut self, open: &str, close: &str) -> Parsed<Attributes<'a>> {
        let entry = |cursor: &mut Self| {
            let name = if cursor.sees("\"") {
                cursor.string()?
            } else {
                cursor.word()?
            };
            let value = if cursor.eat("=") {
                cursor.typed_attribute()?
            } else {
                Attribute::Skipped
            };
            Ok((name, value))
        };
        self.list(open, close, entry).map(Attributes)
    }

    /// An attribute where a `:` after it can only start its type.
    fn typed_attribute(&mut self) -> Parsed<Attribute<'a>> {
        let attribute = self.attribute()?;
        if self.eat(":") {
            self.attribute()?;
        }
        Ok(attribute)
    }

    pub fn attribute(&mut self) -> Parsed<Attribute<'a>> {
        match self.peek() {
            Some('"') => self.string().map(Attribute::Text),
            Some('@') => self.symbol().map(Attribute::Text),
            Some('{') => self.record("{", "}").map(Attribute::Record),
            Some('[') => self.joined_lists(),
            Some('#') => self.dialect_attribute(),
            Some('<') => self.bracketed().map(|_| Attribute::Skipped),
            Some('(') => self.function_type().map(|_| Attribute::Skipped),
            _ if self.sees("dense<") || self.sees("dense_resource<") => self.dense(),
            _ if self.eat("array<") => {
                self.word()?;
                if self.eat(">") {
                    Ok(Attribute::List(Vec::new()))
                } else {
                    self.list(":", ">", Self::attribute).map(Attribute::List)
                }
            }
            _ => {
                let token = self.take_while(|c| is_word_char(c) || matches!(c, '-' | '+' | '!'));
                if token.is_empty() {
                    Err(self.expected("an attribute"))
                } else if self.touches('<') {
                    self.bracketed().map(|_| Attribute::Skipped)
                } else {
                    Ok(Attribute::Text(token))
                }
            }
        }
    }

    /// A list, or several as in `[0] x [1]` and `[b, f]x[i, o]->[b, f]`.
    fn joined_lists(&mut self) -> Parsed<Attribute<'a>> {
        let mut lists = vec![Attribute::List(self.list("[", "]", Self::typed_attribute)?)];
        loop {
            let mut ahead = self.clone();
            if !((ahead.eat("x") || ahead.eat("->")) && ahead.sees("[")) {
                return Ok(if lists.len() == 1 {
                    lists.swap_remove(0)
                } else {
                    Attribute::List(lists)
                });
            }
            *self = ahead;
            self.list("[", "]", Self::typed_attribute)
                .and_then(|list| self.push(&mut lists, Attribute::List(list)))?;
        }
    }

    fn dialect_attribute(&mut self) -> Parsed<Attribute<'a>> {
        self.expect("#")?;
        match self.word()?.split_once('.').map(|(_, name)| name) {
            _ if !self.touches('<') => Ok(Attribute::Skipped),
            Some("gather" | "scatter" | "dot") => self.record("<", ">").map(Attribute::Record),
            Some("conv") => Ok(self
                .list("<", ">", Self::attribute)?
                .pop()
                .unwrap_or(Attribute::Skipped)),
            // As in `#stablehlo<comparison_direction LT>`.
            _ => Ok(self
                .bracketed()?
                .split_whitespace()
                .last()
                .map_or(Attribute::Skipped, Attribute::Text)),
        }
    }

    fn dense(&mut self) -> Parsed<Attribute<'a>> {
        let offset = self.offset();
        self.word()?;
        let elements = self.bracketed()?;
        self.expect(":")?;
        let declared = self.mlir_tensor_type()?;
        // Other constants take at most four times their text, but booleans may come four to a digit.
        if let Type::Tensor(tensor) = &declared
            && tensor.element == ElementType::Bool
        {
            self.hold::<u64>(tensor.count().min(4 * elements.len()))?;
        }
        dense::parse(elements, offset, &declared)
    }
}
