//! Names with wildcards.

/// Only `*` and `?` are special, since names hold brackets and quotes.
pub fn matches(pattern: &str, name: &str) -> bool {
    let name: Vec<_> = name.chars().collect();
    // Entry i says whether the pattern so far matches the first i characters.
    let mut before: Vec<_> = (0..=name.len()).map(|length| length == 0).collect();
    for symbol in pattern.chars() {
        let matched = |i: usize| match symbol {
            '*' => before[..=i].contains(&true),
            _ => i > 0 && before[i - 1] && (symbol == '?' || symbol == name[i - 1]),
        };
        before = (0..=name.len()).map(matched).collect();
    }
    before[name.len()]
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn only_star_and_question_mark_are_special() {
        assert!(matches("params['*']", "params['w']") && matches("arg?", "arg1") && matches("*", ""));
        assert!(!matches("arg[01]", "arg1") && !matches("arg?", "arg10") && !matches("arg", "arg1"));
    }
}
