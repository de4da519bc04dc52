//! Text for a terminal.

/// One long cell must not pad every other row to its length.
const MOST_COLUMN_WIDTH: usize = 200;

/// Whether it is an invisible space or line break, or turns the text around it. The joiners that scripts need are neither.
fn steers_layout(character: char) -> bool {
    matches!(character, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2060}'..='\u{2069}')
}

/// Names come from users' files and from other clients, so control characters but the `kept` ones are shown and not
/// obeyed.
pub fn inert(text: &str, kept: &[char]) -> String {
    let mut shown = String::with_capacity(text.len());
    for character in text.chars() {
        if (character.is_control() || steers_layout(character)) && !kept.contains(&character) {
            shown.extend(character.escape_default());
        } else {
            shown.push(character);
        }
    }
    shown
}

/// Aligned columns, with a line for the headings and one for each row.
pub fn table<const N: usize>(headings: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let mut lines = vec![headings.map(String::from)];
    lines.extend(rows.into_iter().map(|row| row.map(|cell| inert(&cell, &[]))));
    let longest = |column: usize| lines.iter().map(|line| line[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(|column| longest(column).min(MOST_COLUMN_WIDTH));

    let mut text = String::new();
    for line in &lines {
        let padded: String = line
            .iter()
            .zip(widths)
            .map(|(cell, width)| format!("{cell:width$}  "))
            .collect();
        text += padded.trim_end();
        text.push('\n');
    }
    text
}
