//! HLO's attributes, put in the form of MLIR's. What is malformed is left for lowering to report.

use super::cursor::Cursor;
use super::{Attribute, Attributes};

fn split<'a>(text: &'a str, separator: char, item: impl Fn(&'a str) -> Attribute<'a>) -> Attribute<'a> {
    let parts = text.split(separator).map(str::trim).filter(|part| !part.is_empty());
    Attribute::List(parts.map(item).collect())
}

/// A bound on the attributes that [`add`] makes.
pub(super) fn most_parts(key: &str, value: &str) -> usize {
    let separators = value.matches([',', 'x', '_', ':', '=', '[']).count();
    1 + if key == "dim_labels" {
        value.len()
    } else {
        3 * separators
    }
}

pub(super) fn add<'a>(attributes: &mut Attributes<'a>, key: &'a str, value: &'a str) {
    match key {
        // `size=2x3 stride=2x1 pad=1_2x-1_1`
        "window" => {
            for (key, value) in value.split_whitespace().filter_map(|field| field.split_once('=')) {
                attributes.push(key, split(value, 'x', |axis| split(axis, '_', Attribute::Text)));
            }
        }
        // `1_2_1x-1_0`: low, high and perhaps interior for each axis
        "padding" => {
            for (position, name) in ["low", "high", "interior"].into_iter().enumerate() {
                let amount = |axis: &'a str| Attribute::Text(axis.split('_').nth(position).unwrap_or("0"));
                attributes.push(name, split(value, 'x', amount));
            }
        }
        // `[0:2], [0:3:2]`
        "slice" => {
            let bounds = |span: &'a str| split(span.trim_matches(['[', ']']), ':', Attribute::Text);
            attributes.push(key, split(value, ',', bounds));
        }
        // `bf01_oi01->bf01`
        "dim_labels" => {
            let letters =
                |layout: &'a str| Attribute::List(layout.split_inclusive(|_| true).map(Attribute::Text).collect());
            let layouts = value.split("->").flat_map(|side| side.split('_'));
            attributes.push(key, Attribute::List(layouts.map(letters).collect()));
        }
        // `uplo = 76 : ui8, side = 76 : ui8`
        "backend_config" | "frontend_attributes" => {
            for (key, value) in value.split(',').filter_map(|field| field.split_once('=')) {
                let mut cursor = Cursor::new(value);
                attributes.push(key.trim(), cursor.attribute().unwrap_or(Attribute::Skipped));
            }
        }
        _ if value.is_empty() || value.contains(',') => attributes.push(key, split(value, ',', Attribute::Text)),
        _ => attributes.push(key, Attribute::Text(value)),
    }
}
