//! Finds where a table's records start, and which of their fields to read.

use csv::StringRecord;

use super::numbers::{is_missing, number};
use super::rows::rows;

const DELIMITERS: [u8; 3] = *b",;\t";
/// A header is looked for among so many rows, below a title and its notes.
const MOST_ROWS_TO_A_HEADER: usize = 100;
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

pub struct Layout {
    pub delimiter: u8,
    /// The number of the first row that may be a record.
    pub first_row: u64,
    /// The fields of a record, without empty ones that only a separator at its end makes.
    pub width: usize,
    /// Whether the first record has such a field.
    pub has_trailing_separator: bool,
    /// The fields to read, in order.
    pub picked: Vec<usize>,
}

pub fn filled_width(fields: &StringRecord) -> usize {
    (0..fields.len())
        .rfind(|&place| !fields[place].is_empty())
        .map_or(0, |last| last + 1)
}

impl Layout {
    /// All columns, in their order. Records start at the first number.
    pub fn by_position(text: &str, may_be_missing: bool) -> Result<Self, String> {
        let delimiter = delimiter(text);
        let is_record = |fields: &StringRecord| {
            let says_all_is_missing = may_be_missing && filled_width(fields) > 0 && fields.iter().all(is_missing);
            says_all_is_missing || fields.iter().any(|field| number(field).is_some())
        };
        let (first_row, first) = rows(text, delimiter)
            .flatten()
            .find(|(_, fields)| is_record(fields))
            .ok_or("it is empty, or has no numbers between commas, semicolons or tabs")?;

        // A column counts if any row has something in it, be it only its name.
        let mut width = filled_width(&first);
        let mut all_rows = rows(text, delimiter).flatten();
        while width < first.len()
            && let Some((_, fields)) = all_rows.next()
        {
            width = width.max(filled_width(&fields).min(first.len()));
        }
        Ok(Self {
            delimiter,
            first_row,
            width,
            has_trailing_separator: width < first.len(),
            picked: (0..width).collect(),
        })
    }

    /// The header is the first row that has all of the names.
    pub fn by_name(text: &str, names: &[String]) -> Result<Self, String> {
        // No row is quoted in a message, since it may be a record.
        let mut lacking: Vec<_> = names.iter().collect();
        for delimiter in DELIMITERS {
            for (row, fields) in rows(text, delimiter).flatten().take(MOST_ROWS_TO_A_HEADER) {
                let absent: Vec<_> = names.iter().filter(|name| places(&fields, name).is_empty()).collect();
                if absent.is_empty() {
                    return Self::below(&fields, row, delimiter, names);
                }
                if absent.len() < lacking.len() {
                    lacking = absent;
                }
            }
        }
        Err(format!(
            "it has no header with the column {:?}; the columns to read are {names:?}",
            lacking[0]
        ))
    }

    fn below(header: &StringRecord, row: u64, delimiter: u8, names: &[String]) -> Result<Self, String> {
        let place = |name: &String| match places(header, name)[..] {
            [only] => Ok(only),
            _ => Err(format!("its header has the column {name:?} twice")),
        };
        Ok(Self {
            delimiter,
            first_row: row + 1,
            width: filled_width(header),
            has_trailing_separator: false,
            picked: names.iter().map(place).collect::<Result<_, _>>()?,
        })
    }
}

/// The fields that are this name, or else those that differ from it only in case.
fn places(fields: &StringRecord, name: &str) -> Vec<usize> {
    let exact: Vec<_> = (0..fields.len()).filter(|&place| fields[place] == *name).collect();
    if !exact.is_empty() {
        return exact;
    }
    let name = name.to_lowercase();
    (0..fields.len())
        .filter(|&place| fields[place].to_lowercase() == name)
        .collect()
}
