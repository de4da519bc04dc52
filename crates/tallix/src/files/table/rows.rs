//! Splits text into rows of fields.

use csv::StringRecord;

/// Each row with its number. A blank line is a row with no field, which the `csv` crate would pass over.
pub fn rows(text: &str, delimiter: u8) -> impl Iterator<Item = csv::Result<(u64, StringRecord)>> {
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
