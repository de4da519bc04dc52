//! `.csv`, as people and spreadsheets save it. No message shows a field, since it may be a secret.

mod layout;
mod numbers;
mod rows;
mod skipped;

use std::io::{Read, Write};

use csv::StringRecord;
use tallix_tensor::{Cells, Literal, shape};

use self::layout::{Layout, filled_width};
use self::numbers::Numbers;
use self::rows::rows;
pub use self::skipped::Skipped;
use self::skipped::is_remark;
use super::format::Outcome;

/// What is known of a table before it is read.
#[derive(Clone, Copy, Default)]
pub struct Expected<'a> {
    /// The columns to read. Without them, all are read in their order.
    pub columns: Option<&'a [String]>,
    /// Whether a missing cell is NaN, or else an error.
    pub may_be_missing: bool,
    /// How many numbers the program takes, if there is a program.
    pub count: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum EmptyRows {
    Skipped,
    /// Of missing cells.
    Records,
}

/// The numbers, and which rows were left out.
pub fn read(file: impl Read, expected: Expected) -> Outcome<(Literal, Skipped)> {
    let text = std::io::read_to_string(file)?;
    let text = text.trim_start_matches('\u{feff}');
    let layout = match expected.columns {
        Some(names) => Layout::by_name(text, names)?,
        None => Layout::by_position(text, expected.may_be_missing)?,
    };
    let fits = |outcome: &Outcome<(Literal, Skipped)>| {
        outcome
            .as_ref()
            .is_ok_and(|(numbers, _)| Some(numbers.cells().count()) == expected.count)
    };
    let without_empty_rows = records(text, &layout, expected, EmptyRows::Skipped);
    // Only the program's shape can tell that an empty row is a record.
    if expected.may_be_missing && expected.count.is_some() && !fits(&without_empty_rows) {
        let with_empty_rows = records(text, &layout, expected, EmptyRows::Records);
        if fits(&with_empty_rows) {
            return with_empty_rows;
        }
    }
    without_empty_rows
}

fn check_record(row: u64, fields: &StringRecord, layout: &Layout) -> Result<(), String> {
    let width = layout.width;
    if fields.len() < width || filled_width(fields) > width {
        return Err(format!(
            "row {row} does not have the {width} columns of the rows before it"
        ));
    }
    // Where such a word stands in a column that is read, it is refused as no number.
    if is_remark(fields) && !layout.picked.contains(&0) {
        return Err(format!(
            "row {row} looks like a total or a note, and not like a record; delete it"
        ));
    }
    Ok(())
}

fn records(text: &str, layout: &Layout, expected: Expected, empty_rows: EmptyRows) -> Outcome<(Literal, Skipped)> {
    let Layout { width, delimiter, .. } = *layout;
    let columns = layout.picked.len();
    let mut numbers = Numbers::new(delimiter, expected);
    let mut skipped = Skipped::default();
    let mut records = 0;
    let mut may_be_decimals = width == 2 && delimiter == b',' && expected.columns.is_none();
    for row in rows(text, delimiter) {
        let (row, mut fields) = row?;
        if filled_width(&fields) == 0 {
            let may_be_record = fields.len().max(1) >= width && skipped.is_among_records();
            if empty_rows == EmptyRows::Skipped || !may_be_record {
                skipped.empty(row, fields.len(), width);
                continue;
            }
            fields = StringRecord::from(vec![""; width]);
        } else if row < layout.first_row {
            match expected.columns {
                Some(_) => skipped.above_named_records(row),
                None => skipped.leading(row, &fields, width)?,
            }
            continue;
        }
        skipped.record()?;
        check_record(row, &fields, layout)?;
        records += 1;
        may_be_decimals =
            may_be_decimals && !fields[0].contains('.') && fields[1].bytes().all(|byte| byte.is_ascii_digit());
        if !shape::is_within_limit(&[records, columns]) {
            return Err(format!("it is past the limit of {} elements", shape::MAX_ELEMENTS).into());
        }
        for &place in &layout.picked {
            numbers.push(&fields[place], || format!("row {row}, column {}", place + 1))?;
        }
    }
    if records == 0 {
        return Err("it has no row below its header".into());
    }
    if may_be_decimals {
        skipped.pairs_of_digits();
    }
    if layout.has_trailing_separator && expected.may_be_missing {
        skipped.empty_last_column();
    }
    skipped.is_header_unread = expected.columns.is_none() && width > 1 && !skipped.headings.is_empty();
    if width == 1 {
        skipped.blank_lines_at_end = text.lines().rev().take_while(|line| line.trim().is_empty()).count();
    }
    // A single column has no axis of its own, and neither has a single row.
    let shape: Vec<_> = [records, columns].into_iter().filter(|&size| size != 1).collect();
    Ok((numbers.finish(&shape)?, skipped))
}

pub fn write(file: impl Write, literal: &Literal) -> Outcome<()> {
    let mut writer = csv::Writer::from_writer(file);
    let columns = literal.shape().get(1).map_or(1, |&columns| columns.max(1));
    for row in literal.cells().elements().chunks(columns) {
        writer.write_record(row.iter().map(|&cell| crate::print::element(literal.element, cell)))?;
    }
    Ok(writer.flush()?)
}
