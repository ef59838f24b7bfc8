//! Markdown tables, and the figures in them.

/// Renders a table without its empty columns, or nothing if it has no lines.
pub fn table(titles: &[&str], lines: &[Vec<String>]) -> String {
    if lines.is_empty() {
        return String::new();
    }
    let is_used = |&column: &usize| lines.iter().any(|line| !line[column].is_empty());
    let columns: Vec<_> = (0..titles.len()).filter(is_used).collect();
    let render = |cells: &[&str]| {
        let cells: Vec<_> = columns.iter().map(|&column| cells[column]).collect();
        format!("| {} |\n", cells.join(" | "))
    };
    let mut text = render(titles) + &render(&vec!["---"; titles.len()]);
    for line in lines {
        text += &render(&Vec::from_iter(line.iter().map(String::as_str)));
    }
    text + "\n"
}

/// A count with its thousands set apart.
pub fn count(count: usize) -> String {
    match count / 1000 {
        0 => count.to_string(),
        thousands => format!("{},{:03}", self::count(thousands), count % 1000),
    }
}

/// A ratio, with fewer decimals the larger it is.
pub fn ratio(ratio: f64) -> String {
    match ratio {
        ..10.0 => format!("{ratio:.2}"),
        ..100.0 => format!("{ratio:.1}"),
        _ => count(ratio.round() as usize),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_empty_column_is_left_out() {
        let line = ["1", "", "3"].map(String::from).to_vec();
        let expected = "| a | c |\n| --- | --- |\n| 1 | 3 |\n\n";
        assert_eq!(super::table(&["a", "b", "c"], &[line]), expected);
    }

    #[test]
    fn thousands_are_set_apart() {
        assert_eq!([999, 1_002_030].map(super::count), ["999", "1,002,030"]);
    }
}
