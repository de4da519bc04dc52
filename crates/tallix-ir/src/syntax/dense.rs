//! The elements of constants.

use tallix_tensor::{ElementType, Literal, Tensor, TensorType};

use super::cursor::Parsed;
use crate::Diagnostic;

/// Reads `text`, which starts at `offset`: one element for all, nested lists, or MLIR's string of hexadecimal bytes.
pub(super) fn parse(text: &str, offset: usize, declared: &TensorType) -> Parsed<Literal> {
    let refuse = |message: String| Diagnostic::new(offset, message);
    let (element, shape) = (declared.element, &declared.shape[..]);
    if text.contains("...") || text.contains("__elided__") {
        return Err(refuse(
            "this constant was elided when the program was printed: print it with its large constants".into(),
        ));
    }
    if let Some(digits) = text.trim().strip_prefix("\"0x").and_then(|text| text.strip_suffix('"')) {
        let bytes =
            hex::decode(digits).map_err(|error| refuse(format!("this constant is not hexadecimal: {error}")))?;
        return from_bytes(&bytes, declared)
            .ok_or_else(|| refuse(format!("{} bytes do not make a {declared}", bytes.len())));
    }
    // HLO numbers the slices of a large constant in comments.
    let code = text.split("/*").map(|part| part.split_once("*/").map_or(part, |(_, code)| code));
    let tokens = code.flat_map(|code| code.split(|c: char| c.is_ascii_whitespace() || "[]{},".contains(c)));
    let read =
        |token| cell(token, element).ok_or_else(|| refuse(format!("`{token:.40}` is not a value of type {element}")));
    let cells =
        tokens.filter(|token| !token.is_empty()).take(declared.count() + 1).map(read).collect::<Parsed<Vec<_>>>()?;
    match cells[..] {
        [cell] if !text.contains(['[', '{']) => Ok(Literal { element, cells: Tensor::splat(shape, cell) }),
        _ if cells.len() == declared.count() => Ok(Literal::new(element, shape, cells)),
        _ if cells.len() > declared.count() => Err(refuse(format!("it has too many elements for a {declared}"))),
        _ => Err(refuse(format!("{} elements do not make a {declared}", cells.len()))),
    }
}

fn from_bytes(bytes: &[u8], declared: &TensorType) -> Option<Literal> {
    let (element, shape, count) = (declared.element, &declared.shape[..], declared.count());
    // Older versions of MLIR pack booleans eight to a byte.
    if element == ElementType::Bool && bytes.len() != count && bytes.len() == count.div_ceil(8) {
        return Some(Literal::new(element, shape, (0..count).map(|i| (bytes[i / 8] >> (i % 8) & 1).into()).collect()));
    }
    let splat =
        || Literal::from_bytes(element, &[], bytes).map(|one| Literal { element, cells: one.cells.stretch(shape) });
    Literal::from_bytes(element, shape, bytes).or_else(splat)
}

fn cell(token: &str, element: ElementType) -> Option<u64> {
    if let Some(digits) = token.strip_prefix("0x") {
        return u64::from_str_radix(digits, 16).ok().map(|bits| element.wrap(bits));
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
