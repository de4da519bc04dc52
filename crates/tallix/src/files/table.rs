//! `.csv`: rows of numbers with commas between them, and no header.

use std::io::{Read, Write};

use tallix_tensor::{ElementType, Literal};

use super::Outcome;

pub fn read(file: impl Read) -> Outcome<Literal> {
    let (mut rows, mut floats, mut integers) = (0, Vec::new(), Some(Vec::new()));
    for record in csv::ReaderBuilder::new().has_headers(false).trim(csv::Trim::All).from_reader(file).records() {
        rows += 1;
        for (field, column) in record?.iter().zip(1..) {
            // The field may be a secret, so the message leaves it out.
            let not_a_number = |_| {
                format!(
                    "row {rows}, column {column} is not a number; a table is numbers with commas between them, and no header"
                )
            };
            let value: f64 = field.parse().map_err(not_a_number)?;
            // NumPy writes whole numbers as 1.000e+00.
            let whole =
                field.parse::<i128>().ok().or((value.fract() == 0.0 && value.abs() < 9e15).then_some(value as i128));
            integers = integers.zip(whole).map(|(mut integers, whole)| {
                integers.push(whole);
                integers
            });
            floats.push(value);
        }
    }
    let shape = [rows, floats.len().checked_div(rows).ok_or("it is empty")?];
    let fits = |element: &ElementType| {
        integers.iter().flatten().all(|value| (element.limits().0..=element.limits().1).contains(value))
    };
    Ok(match [ElementType::I64, ElementType::Unsigned(64)].into_iter().find(fits).zip(integers) {
        Some((element, integers)) => Literal::from_integers(element, &shape, integers),
        None => Literal::from_floats(ElementType::F64, &shape, floats),
    })
}

pub fn write(file: impl Write, literal: &Literal) -> Outcome<()> {
    let mut writer = csv::Writer::from_writer(file);
    for row in literal.cells.elements().chunks(literal.shape().get(1).map_or(1, |&columns| columns.max(1))) {
        writer.write_record(row.iter().map(|&cell| crate::print::element(literal.element, cell)))?;
    }
    Ok(writer.flush()?)
}
