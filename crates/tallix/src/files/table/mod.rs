//! `.csv`, as people and spreadsheets save it. No message shows a field, since it may be a secret.

mod numbers;
mod skipped;

use std::io::{Read, Write};

use csv::StringRecord;
use tallix_tensor::{Cells, Literal, shape};

use self::numbers::{Numbers, number};
pub use self::skipped::Skipped;
use super::format::Outcome;

/// Lines that are looked at to find the delimiter.
const SAMPLE_LINES: usize = 100;

/// A semicolon or a tab in a line of numbers can only be the delimiter, while a comma may be a decimal mark.
fn delimiter(text: &str) -> u8 {
    let is_numeric = |line: &&str| {
        line.contains(|c: char| c.is_ascii_digit()) && !line.contains(|c: char| c.is_alphabetic() && !"eE".contains(c))
    };
    let sample: String = text
        .split(['\n', '\r'])
        .filter(is_numeric)
        .take(SAMPLE_LINES)
        .map(str::trim)
        .collect();
    [b';', b'\t']
        .into_iter()
        .find(|&delimiter| sample.contains(char::from(delimiter)) && !sample.contains(",\t"))
        .unwrap_or(b',')
}

/// Each row with its number. A blank line is a row with no field, which the `csv` crate would pass over.
fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<(u64, StringRecord)>> {
    let line_end = if text.contains('\n') { b'\n' } else { b'\r' };
    let reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let line_ends = move |part: &[u8]| part.iter().filter(|&&byte| byte == line_end).count() as u64;
    // Where the previous record starts, and how many lines end before that.
    let mut previous = None;
    let mut lines_before = 0;
    reader.into_records().flat_map(move |record| {
        let record = match record {
            Ok(record) => record,
            Err(error) => return vec![Err(error)],
        };
        let is_break = |byte: &&u8| b"\r\n".contains(byte);
        let position = record.position().map_or(0, |position| position.byte() as usize);
        let start = position + text.as_bytes()[position..].iter().take_while(is_break).count();
        let between = &text.as_bytes()[previous.unwrap_or(0)..start];
        let breaks = between.iter().rev().take_while(is_break).count();
        let has_blank_line = line_ends(&between[between.len() - breaks..]) > u64::from(previous.is_some());
        lines_before += line_ends(between);
        previous = Some(start);
        let blank = has_blank_line.then(|| (lines_before, StringRecord::new()));
        blank.into_iter().chain([(lines_before + 1, record)]).map(Ok).collect()
    })
}

/// The numbers, and which rows were left out.
pub fn read(file: impl Read) -> Outcome<(Literal, Skipped)> {
    let text = std::io::read_to_string(file)?;
    let text = text.trim_start_matches('\u{feff}');
    let delimiter = delimiter(text);
    let has_number = |fields: &StringRecord| fields.iter().any(|field| number(field).is_some());
    let first_record = rows(text, delimiter).flatten().find(|(_, fields)| has_number(fields));
    let (first_row, columns) = first_record
        .map(|(row, fields)| (row, fields.len()))
        .ok_or("it is empty, or has no numbers between commas, semicolons or tabs")?;

    let mut numbers = Numbers::new(delimiter);
    let mut skipped = Skipped::default();
    let mut records = 0;
    let mut may_be_decimals = columns == 2 && delimiter == b',';
    for row in rows(text, delimiter) {
        let (row, fields) = row?;
        if row < first_row {
            skipped.leading(row, &fields, columns)?;
            continue;
        }
        if fields.iter().all(str::is_empty) {
            skipped.empty(row, fields.len(), columns);
            continue;
        }
        skipped.record()?;
        if fields.len() != columns {
            return Err(format!("row {row} does not have the {columns} columns of the rows before it").into());
        }
        records += 1;
        may_be_decimals =
            may_be_decimals && !fields[0].contains('.') && fields[1].bytes().all(|byte| byte.is_ascii_digit());
        if !shape::is_within_limit(&[records, columns]) {
            return Err(format!("it is past the limit of {} elements", shape::MAX_ELEMENTS).into());
        }
        for (field, column) in fields.iter().zip(1..) {
            numbers.push(field, || format!("row {row}, column {column}"))?;
        }
    }
    if may_be_decimals {
        skipped.pairs_of_digits();
    }
    if columns == 1 {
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
