//! Rows that hold no number. Dropping one that is a record would shift every row after it, so a row is skipped only if
//! it cannot be one.

use csv::StringRecord;

use super::layout::filled_width;
use super::numbers::is_missing;

/// What else programs and people write in place of a number, in lower case.
const VALUE_WORDS: &[&str] = &["nat", "nil", "missing", "unknown", "yes", "no", "true", "false"];
const TOTAL_WORDS: &[&str] = &["total", "totals", "subtotal", "grand total", "sum"];
/// The letters of a code such as USD.
const CURRENCY_LETTERS: usize = 3;

fn is_value_word(field: &str) -> bool {
    is_missing(field) || VALUE_WORDS.contains(&&field.to_lowercase()[..])
}

/// Whether a row is a total, or a sentence that a spreadsheet has filled up with empty fields.
pub fn is_remark(fields: &StringRecord) -> bool {
    let is_total = TOTAL_WORDS.contains(&fields[0].to_lowercase().trim_end_matches(':'));
    is_total || (filled_width(fields) == 1 && fields[0].contains(' '))
}

/// Whether a field that is no number still looks like data: `NA`, `?`, `#DIV/0!`, `Err:502`, `US$3,855.06`, `12 kg`,
/// `EUR 5`.
fn is_value(field: &str) -> bool {
    let is_capitals = |code: &str| code.bytes().all(|byte| byte.is_ascii_uppercase());
    let after_code = field
        .split_once(' ')
        .filter(|(code, _)| code.len() == CURRENCY_LETTERS && is_capitals(code));
    let after_dollar = field
        .split_once('$')
        .filter(|(code, _)| code.len() <= CURRENCY_LETTERS && is_capitals(code));
    let amount = after_code.or(after_dollar).map_or(field, |(_, amount)| amount);
    let starts_with_a_word = amount
        .chars()
        .find(|c| c.is_alphanumeric())
        .is_some_and(char::is_alphabetic);
    let is_formula_error = field.starts_with("Err:") || (field.starts_with('#') && !field.contains(char::is_lowercase));
    !starts_with_a_word || is_formula_error || is_value_word(field)
}

/// What has been skipped so far.
#[derive(Default)]
pub struct Skipped {
    /// The numbers of the rows of words, such as a title and a header.
    pub headings: Vec<u64>,
    /// Why the first row that may be a record may be one. Only a shape that is known beforehand can tell.
    pub doubt: Option<String>,
    /// In a table of one column they may stand for empty cells, but editors leave them too.
    pub blank_lines_at_end: usize,
    /// Whether several columns were taken in their order, below words that may have named them in another.
    pub is_header_unread: bool,
    has_header: bool,
    /// The number of fields in the last row of words.
    heading_width: usize,
    /// A blank line in a table of one column, with no number after it yet.
    gap: Option<u64>,
    has_numbers: bool,
}

impl Skipped {
    /// A row of words before the first number, in a table that turns out to have so many columns.
    pub fn leading(&mut self, row: u64, fields: &StringRecord, columns: usize) -> Result<(), String> {
        let filled: Vec<_> = fields.iter().filter(|field| !field.is_empty()).collect();
        self.headings.push(row);
        self.heading_width = fields.len();
        let is_as_wide = fields.len() >= columns;
        let first_value = fields.iter().position(|field| !field.is_empty() && is_value(field));
        match first_value.filter(|_| is_as_wide) {
            Some(column) if filled.iter().all(|field| is_value(field)) => {
                return Err(format!("row {row}, column {} is not a number", column + 1));
            }
            Some(column) => self.doubt_of(
                row,
                &format!("may be a header, but column {} looks like data", column + 1),
            ),
            None if filled.iter().all(|field| is_value_word(field)) => {
                self.doubt_of(row, "is short, but looks like data")
            }
            None if self.has_header => self.doubt_of(row, "follows the header, but holds no number"),
            // Spreadsheets fill a title's row up with empty fields.
            None => self.has_header = is_as_wide && (filled.len() > 1 || columns == 1),
        }
        // Blank lines before this row were not records.
        self.gap = None;
        Ok(())
    }

    /// A header whose names are known, or a row above it.
    pub fn above_named_records(&mut self, row: u64) {
        *self = Self {
            headings: std::mem::take(&mut self.headings),
            has_header: true,
            ..Self::default()
        };
        self.headings.push(row);
    }

    pub fn is_among_records(&self) -> bool {
        self.has_header || self.has_numbers || self.headings.is_empty()
    }

    /// A row of so many empty fields. A blank line has none.
    pub fn empty(&mut self, row: u64, fields: usize, columns: usize) {
        if columns == 1 {
            self.gap.get_or_insert(row);
        }
        if fields >= columns && self.is_among_records() {
            self.doubt_of(row, "is empty, as a record of missing values would be");
        }
    }

    /// A row of numbers.
    pub fn record(&mut self) -> Result<(), String> {
        match self.gap.take() {
            Some(row) if self.has_numbers => return Err(format!("row {row}, column 1 is empty")),
            Some(row) => self.doubt_of(row, "is empty, as a missing value would be"),
            None => {}
        }
        self.has_numbers = true;
        Ok(())
    }

    /// Two columns of whole numbers between commas, which are also how one column with decimal commas reads.
    pub fn pairs_of_digits(&mut self) {
        if self.heading_width == 1 {
            let advice = "put the numbers in quotes if their commas are decimal ones, or else name both columns";
            self.doubt
                .get_or_insert_with(|| format!("the header has one column, and the rows have two; {advice}"));
        }
    }

    /// Each row ends in a separator, where missing cells are allowed.
    pub fn empty_last_column(&mut self) {
        if !self.has_header {
            let doubt = "each row ends in a separator, or in a missing cell; add a header that names the columns";
            self.doubt.get_or_insert_with(|| doubt.into());
        }
    }

    fn doubt_of(&mut self, row: u64, reason: &str) {
        self.doubt
            .get_or_insert_with(|| format!("row {row} {reason}; fill it in with numbers, or delete it"));
    }
}
