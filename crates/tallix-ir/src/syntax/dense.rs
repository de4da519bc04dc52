//! The elements of constants.

use tallix_tensor::{CellType, Cells, ElementType, Literal, Tensor, TensorType};

use super::cursor::{Cursor, Parsed};
use super::{Attribute, Type, in_pairs};
use crate::{Diagnostic, Fault};

/// Reads `text`, which starts at `offset`: one element for all, nested lists, or MLIR's string of hexadecimal bytes.
pub(super) fn parse<'a>(text: &str, offset: usize, declared: &Type) -> Parsed<Attribute<'a>> {
    let value = match declared {
        Type::Tensor(tensor) => literal(text, tensor).map(Attribute::Dense),
        Type::Complex(part) => pairs(text, part).map(Attribute::Pairs),
        Type::Tuple(_) => Err("a tuple cannot be a constant".into()),
    };
    value.map_err(|fault| Diagnostic::new(offset, fault.0))
}

/// A complex number is a list of two in parentheses. One of them may stand for all.
fn pairs(text: &str, part: &TensorType) -> Result<Literal, Fault> {
    let all = in_pairs(part);
    let Ok(one) = literal(text, &TensorType::new(part.element, &[2])) else {
        return literal(text, &all);
    };
    let cells = one.cells().reshape(&[vec![1; part.rank()], vec![2]].concat());
    Ok(Literal::from_cells(part.element, cells.stretch(&all.shape)))
}

fn literal(text: &str, declared: &TensorType) -> Result<Literal, Fault> {
    if text.contains("...") || text.contains("__elided__") {
        return Err("this constant was elided when the program was printed: print it with its large constants".into());
    }
    if let Some(digits) = text.trim().strip_prefix("\"0x").and_then(|text| text.strip_suffix('"')) {
        let bytes = hex::decode(digits).map_err(|error| format!("this constant is not hexadecimal: {error}"))?;
        let literal = from_bytes(&bytes, declared);
        return literal.ok_or_else(|| format!("{} bytes do not make a {declared}", bytes.len()).into());
    }
    // Both languages print a tensor with no elements as nothing, or as one empty list.
    if declared.count() == 0 && ["", "[]", "{}"].contains(&text.trim()) {
        return Ok(Literal::new(declared.element, &declared.shape, Vec::new()));
    }
    let mut lists = Lists {
        cursor: Cursor::new(text),
        declared,
        cells: Vec::new(),
    };
    let is_splat = !matches!(lists.cursor.peek(), Some('[' | '{' | '('));
    lists.item(if is_splat { &[] } else { &declared.shape })?;
    if lists.cursor.peek().is_some() {
        return Err(lists.misfit("something follows its last element"));
    }
    let cells = match is_splat {
        true => Tensor::splat(&declared.shape, lists.cells[0]),
        false => Tensor::new(&declared.shape, lists.cells),
    };
    Ok(Literal::from_cells(declared.element, cells))
}

/// Reads nested lists, which have MLIR's brackets or HLO's braces.
struct Lists<'a> {
    cursor: Cursor<'a>,
    declared: &'a TensorType,
    cells: Vec<u64>,
}

impl Lists<'_> {
    fn misfit(&self, how: &str) -> Fault {
        format!("this constant is not a {}: {how}", self.declared).into()
    }

    /// Reads what has this shape. It recurses once for each axis, however deeply the text nests.
    fn item(&mut self, shape: &[usize]) -> Result<(), Fault> {
        let [length, ref inner @ ..] = *shape else {
            return self.element();
        };
        let close = match () {
            () if self.cursor.eat("[") => "]",
            () if self.cursor.eat("{") => "}",
            () if self.cursor.eat("(") => ")",
            () => return Err(self.misfit("its lists nest less deeply than it has axes")),
        };
        for index in 0..length {
            if self.cursor.sees(close) {
                return Err(self.misfit(&format!("a list has {index} items, and not {length}")));
            }
            if index > 0 && !self.cursor.eat(",") {
                return Err(self.misfit(&format!("a list lacks a `,` or its `{close}`")));
            }
            self.item(inner)?;
        }
        match self.cursor.eat(close) {
            true => Ok(()),
            false => Err(self.misfit(&format!("a list does not end after {length} items"))),
        }
    }

    fn element(&mut self) -> Result<(), Fault> {
        if matches!(self.cursor.peek(), Some('[' | '{')) {
            return Err(self.misfit("its lists nest more deeply than it has axes"));
        }
        let token = self
            .cursor
            .take_while(|c| !c.is_ascii_whitespace() && !"[]{}(),".contains(c));
        let element = self.declared.element;
        let cell = cell(token, element).ok_or_else(|| format!("`{token:.40}` is not a value of type {element}"))?;
        self.cells.push(cell);
        Ok(())
    }
}

fn from_bytes(bytes: &[u8], declared: &TensorType) -> Option<Literal> {
    let element = declared.element;
    let shape = &declared.shape[..];
    let count = declared.count();
    // Older versions of MLIR pack booleans eight to a byte.
    if element == ElementType::Bool && bytes.len() != count && bytes.len() == count.div_ceil(8) {
        return Some(Literal::new(
            element,
            shape,
            (0..count).map(|i| (bytes[i / 8] >> (i % 8) & 1).into()).collect(),
        ));
    }
    let splat =
        || Literal::from_bytes(element, &[], bytes).map(|one| Literal::from_cells(element, one.cells().stretch(shape)));
    Literal::from_bytes(element, shape, bytes).or_else(splat)
}

fn cell(token: &str, element: ElementType) -> Option<u64> {
    if let Some(digits) = token.strip_prefix("0x") {
        let fits = |bits: &u64| bits.unbounded_shr(element.bits()) == 0;
        return u64::from_str_radix(digits, 16)
            .ok()
            .filter(fits)
            .map(|bits| element.wrap(bits));
    }
    match (token, element) {
        ("true", ElementType::Bool) => Some(1),
        ("false", ElementType::Bool) => Some(0),
        (_, ElementType::F32) => token.parse::<f32>().ok().map(|value| value.to_bits().into()),
        (_, ElementType::Float(_)) => token.parse().ok().map(|value| element.cell(value)),
        // MLIR's integers have no sign of their own, so both readings of the bits are allowed.
        _ => token
            .parse::<i128>()
            .ok()
            .filter(|value| (-1 << (element.bits() - 1)..1 << element.bits()).contains(value))
            .map(|value| element.wrap(value as u64)),
    }
}
