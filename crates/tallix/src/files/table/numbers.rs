//! Reads the fields of a table as numbers.

use tallix_tensor::{CellType, ElementType, Literal};

use super::Expected;

/// Just under 2^53. Past it, a float need not be the whole number that was written.
const EXACT_FLOATS: f64 = 9e15;

/// What programs and people write for a missing value, in lower case.
const MISSING_WORDS: &[&str] = &[
    "", "na", "n/a", "#n/a", "n.a.", "<na>", "n.d.", "n/d", "k.a.", "null", "none",
];

pub fn is_missing(field: &str) -> bool {
    MISSING_WORDS.iter().any(|word| word.eq_ignore_ascii_case(field))
}

/// Whether a field such as 1.234 or 12,500 could be a whole number with a thousands separator.
fn may_be_grouped(field: &str, mark: char) -> bool {
    let Some((head, tail)) = field.trim_start_matches(['-', '+']).split_once(mark) else {
        return false;
    };
    let are_digits = head.bytes().chain(tail.bytes()).all(|byte| byte.is_ascii_digit());
    are_digits && (1..=3).contains(&head.len()) && !head.starts_with('0') && tail.len() == 3
}

pub fn number(field: &str) -> Option<f64> {
    field
        .parse()
        .or_else(|_| field.replacen(',', ".", 1).replacen('−', "-", 1).parse())
        .ok()
}

/// Reads fields, and holds them to one decimal mark.
pub struct Numbers {
    delimiter: u8,
    may_be_missing: bool,
    is_by_name: bool,
    mark: Option<char>,
    /// Whether some field shows that the mark is a decimal one.
    is_mark_certain: bool,
    first_doubt: Option<String>,
    floats: Vec<f64>,
    /// None once a number is not whole.
    integers: Option<Vec<i128>>,
}

impl Numbers {
    pub fn new(delimiter: u8, expected: Expected) -> Self {
        Self {
            delimiter,
            may_be_missing: expected.may_be_missing,
            is_by_name: expected.columns.is_some(),
            mark: None,
            is_mark_certain: false,
            first_doubt: None,
            floats: Vec::new(),
            integers: Some(Vec::new()),
        }
    }

    pub fn push(&mut self, field: &str, place: impl Fn() -> String) -> Result<(), String> {
        let Some(value) = number(field) else {
            return self.push_no_number(field, place);
        };
        if let Some(mark) = field.chars().find(|c| ".,".contains(*c)) {
            if *self.mark.get_or_insert(mark) != mark {
                return Err(format!(
                    "{} has another decimal mark than the fields before it",
                    place()
                ));
            }
            let is_standard = mark == '.' && self.delimiter == b',';
            if is_standard || !may_be_grouped(field, mark) {
                self.is_mark_certain = true;
            } else {
                self.first_doubt.get_or_insert_with(place);
            }
        }
        // NumPy writes whole numbers as 1.000e+00.
        let is_whole = value.fract() == 0.0 && value.abs() < EXACT_FLOATS;
        let whole = field.parse().ok().or(is_whole.then_some(value as i128));
        match (whole, &mut self.integers) {
            (Some(whole), Some(integers)) => integers.push(whole),
            _ => self.integers = None,
        }
        self.floats.push(value);
        Ok(())
    }

    fn push_no_number(&mut self, field: &str, place: impl Fn() -> String) -> Result<(), String> {
        if self.may_be_missing && is_missing(field) {
            self.integers = None;
            self.floats.push(f64::NAN);
            return Ok(());
        }
        let problem = if field.is_empty() {
            "is empty"
        } else {
            "is not a number"
        };
        let advice = if is_missing(field) {
            "; with --numbers float, a missing cell is NaN"
        } else if self.is_by_name {
            ""
        } else {
            "; --columns leaves out the columns that it does not name"
        };
        Err(format!("{} {problem}{advice}", place()))
    }

    pub fn finish(self, shape: &[usize]) -> Result<Literal, String> {
        if let Some(place) = self.first_doubt
            && !self.is_mark_certain
        {
            return Err(format!(
                "{place} has a decimal mark or a thousands separator; save the table with commas between fields and points in numbers"
            ));
        }
        if let Some(integers) = self.integers {
            for element in [ElementType::I64, ElementType::Unsigned(64)] {
                let (least, greatest) = element.limits();
                if integers.iter().all(|value| (least..=greatest).contains(value)) {
                    return Ok(Literal::from_integers(element, shape, integers));
                }
            }
        }
        Ok(Literal::from_floats(ElementType::F64, shape, self.floats))
    }
}
