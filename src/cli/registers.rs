//! The syntax of `--regs`.

use eggress_ir::target::{Class, Reg, RegSet};

/// The order in which a count takes registers, by number. The eight that compressed instructions can name come first,
/// and every prefix mixes caller-saved with callee-saved ones.
const ORDER: [u8; 32] = [
    10, 11, 9, 12, 13, 8, 14, 15, 16, 17, 18, 5, 6, 19, 20, 7, 28, 21, 22, 29, 23, 24, 30, 25, 26, 31, 27, 1, 0, 2, 3,
    4,
];

/// A register file that the text does not mention stays whole.
pub fn parse(text: &str) -> Result<RegSet, String> {
    let named = text.split(',').try_fold(RegSet::EMPTY, |all, text| item(text.trim()).map(|set| all | set))?;
    let files = Class::ALL.iter().map(|&class| RegSet::of_class(class) & RegSet::ALLOCATABLE);
    Ok(files.filter(|&file| (file & named).is_empty()).fold(named, |all, file| all | file))
}

fn item(text: &str) -> Result<RegSet, String> {
    if text == "all" {
        Ok(RegSet::ALLOCATABLE)
    } else if let Some(count) = text.strip_prefix("vector=") {
        let count = count.parse().ok().filter(|count| (1..=32).contains(count));
        Ok(RegSet::VECTORS.iter().take(count.ok_or("the number of vector registers is from 1 to 32")?).collect())
    } else if let Some((class, count)) = text.split_once('=') {
        let known = Class::ALL.iter().find(|known| known.name() == class);
        first(*known.ok_or_else(|| format!("`{class}` is not `int`, `float` or `vector`"))?, count)
    } else if text.starts_with(|c: char| c.is_ascii_digit()) {
        first(Class::Int, text)
    } else if let Some((low, high)) = text.split_once('-') {
        range(low, high)
            .ok_or_else(|| format!("`{text}` is not a range such as `s2-s5`"))?
            .iter()
            .map(|name| register(name))
            .collect()
    } else {
        register(text).map(RegSet::of)
    }
}

fn first(class: Class, count: &str) -> Result<RegSet, String> {
    let file = RegSet::of_class(class) & RegSet::ALLOCATABLE;
    let count = count.parse().ok().filter(|count| (1..=file.len()).contains(count));
    let count = count.ok_or_else(|| format!("the number of {class} registers is from 1 to {}", file.len()))?;
    Ok(ORDER[..count].iter().map(|&number| Reg::new(class, number)).collect())
}

/// The names from `low` to `high`, which differ only in their numbers.
fn range(low: &str, high: &str) -> Option<Vec<String>> {
    let prefix = low.trim_end_matches(|c: char| c.is_ascii_digit());
    let number = |name: &str| name.strip_prefix(prefix)?.parse::<u8>().ok();
    let names: Vec<String> = (number(low)?..=number(high)?).map(|number| format!("{prefix}{number}")).collect();
    (!names.is_empty()).then_some(names)
}

fn register(name: &str) -> Result<Reg, String> {
    let reg = Reg::from_name(name).ok_or_else(|| format!("there is no register `{name}`"))?;
    if (RegSet::ALLOCATABLE | RegSet::VECTORS).contains(reg) {
        Ok(reg)
    } else {
        Err(format!("{reg} is never allocated"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_names_limit_only_their_own_file() {
        let floats = RegSet::of_class(Class::Float);
        assert_eq!(parse("8"), Ok(RegSet::COMPRESSIBLE | floats));
        assert_eq!(parse("s0-s1,a0-a5,float=8"), Ok(RegSet::COMPRESSIBLE));
        assert_eq!(parse("int=28,float=32"), Ok(RegSet::ALLOCATABLE));
        assert_eq!(parse("vector=4"), parse("v0-v3"));
        assert_eq!(parse("vector=32"), Ok(RegSet::ALLOCATABLE | RegSet::VECTORS));
        assert!(
            ["0", "29", "sp", "a5-a0", "a0-s1", "a6-a9", "", "vector=33", "m1=4"]
                .iter()
                .all(|text| parse(text).is_err())
        );
    }
}
