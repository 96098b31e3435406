//! Tables for the terminal.

/// Lines up one or more rows of equal length: the first column to the left, and the others to the right.
pub fn aligned(rows: &[Vec<String>]) -> String {
    /// Past this a name pushes its own row out, so that one mangled name does not widen them all.
    const WIDEST: usize = 40;
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(WIDEST);
    let widths: Vec<usize> = (0..rows[0].len()).map(width).collect();
    let line = |row: &Vec<String>| {
        let rest: String = row.iter().zip(&widths).skip(1).map(|(cell, &width)| format!("  {cell:>width$}")).collect();
        format!("{:<1$}{rest}\n", row[0], widths[0])
    };
    rows.iter().map(line).collect()
}

/// Keeps a name from sending the terminal commands.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// With commas between the thousands.
pub fn grouped(number: u64) -> String {
    match number {
        0..1000 => number.to_string(),
        _ => format!("{},{:03}", grouped(number / 1000), number % 1000),
    }
}
