//! `.csv`, as people and spreadsheets save it. No message shows a field, since it may be a secret.

use std::io::{Read, Write};

use tallix_tensor::{ElementType, Literal, shape};

use super::Outcome;

/// Lines that are looked at to find the delimiter.
const SAMPLE_LINES: usize = 100;

/// A semicolon or a tab in a line of numbers can only be the delimiter, while a comma may be a decimal mark.
fn delimiter(text: &str) -> u8 {
    let is_numeric = |line: &&str| {
        line.contains(|c: char| c.is_ascii_digit()) && !line.contains(|c: char| c.is_alphabetic() && !"eE".contains(c))
    };
    let sample: String = text.split(['\n', '\r']).filter(is_numeric).take(SAMPLE_LINES).map(str::trim).collect();
    [b';', b'\t']
        .into_iter()
        .find(|&delimiter| sample.contains(char::from(delimiter)) && !sample.contains(",\t"))
        .unwrap_or(b',')
}

/// Whether a field such as 1.234 or 12,500 could be a whole number with a thousands separator.
fn may_be_grouped(field: &str, mark: char) -> bool {
    let digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());
    field.trim_start_matches(['-', '+']).split_once(mark).is_some_and(|(head, tail)| {
        (1..=3).contains(&head.len()) && !head.starts_with('0') && tail.len() == 3 && digits(head) && digits(tail)
    })
}

/// Reads fields, and holds them to one decimal mark.
struct Numbers {
    delimiter: u8,
    mark: Option<char>,
    /// Whether some field shows that the mark is a decimal one.
    is_mark_certain: bool,
    first_doubt: Option<String>,
    floats: Vec<f64>,
    integers: Option<Vec<i128>>,
}

impl Numbers {
    fn push(&mut self, field: &str, place: impl Fn() -> String) -> Result<(), String> {
        let problem = if field.is_empty() { "is empty" } else { "is not a number" };
        let value = number(field).ok_or_else(|| format!("{} {problem}", place()))?;
        if let Some(mark) = field.chars().find(|c| ".,".contains(*c)) {
            if *self.mark.get_or_insert(mark) != mark {
                return Err(format!("{} has another decimal mark than the fields before it", place()));
            }
            match may_be_grouped(field, mark) && (mark, self.delimiter) != ('.', b',') {
                true => drop(self.first_doubt.get_or_insert_with(place)),
                false => self.is_mark_certain = true,
            }
        }
        // NumPy writes whole numbers as 1.000e+00.
        match (
            field.parse::<i128>().ok().or((value.fract() == 0.0 && value.abs() < 9e15).then_some(value as i128)),
            &mut self.integers,
        ) {
            (Some(whole), Some(integers)) => integers.push(whole),
            (_, integers) => *integers = None,
        }
        self.floats.push(value);
        Ok(())
    }

    fn finish(self, shape: &[usize]) -> Result<Literal, String> {
        if let Some(place) = self.first_doubt.filter(|_| !self.is_mark_certain) {
            return Err(format!(
                "{place} has a decimal mark or a thousands separator; save the table with commas between fields and points in numbers"
            ));
        }
        let fits = |element: &ElementType| {
            self.integers.iter().flatten().all(|value| (element.limits().0..=element.limits().1).contains(value))
        };
        Ok(match [ElementType::I64, ElementType::Unsigned(64)].into_iter().find(fits).zip(self.integers) {
            Some((element, integers)) => Literal::from_integers(element, shape, integers),
            None => Literal::from_floats(ElementType::F64, shape, self.floats),
        })
    }
}

fn number(field: &str) -> Option<f64> {
    field.parse().or_else(|_| field.replacen(',', ".", 1).replacen('−', "-", 1).parse()).ok()
}

/// Blank rows are skipped, and so are rows of words before the first number: a title or a header.
pub fn read(file: impl Read) -> Outcome<Literal> {
    let text = std::io::read_to_string(file)?;
    let delimiter = delimiter(&text);
    let mut numbers = Numbers {
        delimiter,
        mark: None,
        is_mark_certain: false,
        first_doubt: None,
        floats: Vec::new(),
        integers: Some(Vec::new()),
    };
    let mut reader = csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .trim(csv::Trim::All)
        .from_reader(text.as_bytes());
    let (mut rows, mut columns) = (0, 0);
    for record in reader.records() {
        let record = record?;
        let row = record.position().map_or(0, |position| {
            let blank = text[position.byte() as usize..].bytes().take_while(|byte| b"\r\n".contains(byte));
            position.line() + blank.filter(|&byte| byte == b'\n').count() as u64
        });
        if record.iter().all(str::is_empty) || (rows == 0 && record.iter().all(|field| number(field).is_none())) {
            continue;
        }
        if rows > 0 && record.len() != columns {
            return Err(format!("row {row} does not have the {columns} columns of the rows before it").into());
        }
        (rows, columns) = (rows + 1, record.len());
        if !shape::is_within_limit(&[rows, columns]) {
            return Err(format!("it is past the limit of {} elements", shape::MAX_ELEMENTS).into());
        }
        record
            .iter()
            .zip(1..)
            .try_for_each(|(field, column)| numbers.push(field, || format!("row {row}, column {column}")))?;
    }
    if rows == 0 {
        return Err("it is empty, or has no numbers between commas, semicolons or tabs".into());
    }
    // A single column has no axis of its own, and neither has a single row.
    Ok(numbers.finish(&[rows, columns].into_iter().filter(|&size| size != 1).collect::<Vec<_>>())?)
}

pub fn write(file: impl Write, literal: &Literal) -> Outcome<()> {
    let mut writer = csv::Writer::from_writer(file);
    for row in literal.cells.elements().chunks(literal.shape().get(1).map_or(1, |&columns| columns.max(1))) {
        writer.write_record(row.iter().map(|&cell| crate::print::element(literal.element, cell)))?;
    }
    Ok(writer.flush()?)
}
