//! Tables for a paper. Each file is a `tabular` to `\input`, and needs the package booktabs.

use crate::results::Results;

/// More configurations than this go on in another part of the table, so that it fits a page's width.
const MAX_COLUMNS: usize = 6;

/// Each table, with the name of its file.
pub fn tables(results: &Results) -> Vec<(String, String)> {
    let remarks = |subject: String| [vec![subject], results.caveats()].concat();
    let subject = format!("Geometric means of the ratios to {}.", results.baseline);
    let mut tables = vec![("geomeans.tex".into(), tabular(&remarks(subject), &[results.geomeans()], 1, false))];
    let contenders = results.contenders();
    let width = contenders.len().div_ceil(contenders.len().div_ceil(MAX_COLUMNS));
    for metric in results.metrics() {
        let parts: Vec<_> = contenders.chunks(width).map(|configs| results.ratios(metric, configs)).collect();
        let subject = format!("Ratios of {} to {}.", metric.title, results.baseline);
        tables.push((format!("{}.tex", metric.name), tabular(&remarks(subject), &parts, 1, true)));
    }
    let timings = results.timings().map(|table| tabular(&["What the runners timed.".into()], &[table], 2, false));
    tables.extend(timings.map(|text| ("timings.tex".into(), text)));
    tables
}

/// Each part has its own headings. The first `names` columns are text.
fn tabular(remarks: &[String], parts: &[Vec<Vec<String>>], names: usize, ends_in_mean: bool) -> String {
    let line = |cells: Vec<String>| format!("{} \\\\\n", cells.join(" & "));
    let part = |rows: &Vec<Vec<String>>| {
        let mut text = line(rows[0].iter().map(|heading| stacked(heading)).collect());
        for (index, row) in rows.iter().enumerate().skip(1) {
            if index == 1 || (ends_in_mean && index + 1 == rows.len()) {
                text += "\\midrule\n";
            }
            text += &line(row.iter().map(|cell| escape(cell)).collect());
        }
        text
    };
    let comments: String =
        remarks.iter().map(|remark| format!("% {}\n", remark.replace(char::is_control, " "))).collect();
    let columns = "l".repeat(names) + &"r".repeat(parts[0][0].len() - names);
    let body = parts.iter().map(part).collect::<Vec<_>>().join("\\midrule\n");
    format!("{comments}\\begin{{tabular}}{{{columns}}}\n\\toprule\n{body}\\bottomrule\n\\end{{tabular}}\n")
}

/// A heading with each word on a line of its own.
fn stacked(heading: &str) -> String {
    let words: Vec<_> = heading.split_whitespace().map(escape).collect();
    if words.len() > 1 { format!("\\shortstack[r]{{{}}}", words.join("\\\\")) } else { words.concat() }
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for character in text.chars() {
        match character {
            '#' | '$' | '%' | '&' | '_' | '{' | '}' => escaped.extend(['\\', character]),
            '\\' => escaped += "\\textbackslash{}",
            '~' => escaped += "\\textasciitilde{}",
            '^' => escaped += "\\textasciicircum{}",
            '<' => escaped += "\\textless{}",
            '>' => escaped += "\\textgreater{}",
            '|' => escaped += "\\textbar{}",
            // After the end of a row these would be its options, and two hyphens would be a dash.
            '[' | '*' => escaped.extend(['{', character, '}']),
            '-' if escaped.ends_with('-') => escaped += "{}-",
            _ if character.is_control() => escaped.push(' '),
            _ => escaped.push(character),
        }
    }
    escaped
}

#[test]
fn names_stay_text() {
    let rows =
        [["program", "a b=8"], ["[x_1]", "50%"], ["\\input{--}", "1.0"]].map(|row| row.map(String::from).to_vec());
    let expected = "% a b\n\\begin{tabular}{lr}\n\\toprule\nprogram & \\shortstack[r]{a\\\\b=8} \\\\\n\\midrule\n\
        {[}x\\_1] & 50\\% \\\\\n\\midrule\n\\textbackslash{}input\\{-{}-\\} & 1.0 \\\\\n\\bottomrule\n\\end{tabular}\n";
    assert_eq!(tabular(&["a\nb".into()], &[rows.to_vec()], 1, true), expected);
}
