//! No flag is silently dropped: one that changes clang's assembly changes ours, is refused, or is a documented hint.

mod common;

use std::fs;
use std::process::Command;

use common::{Folder, path, tool};
use eggress::toolchain::Tool;
use rayon::prelude::*;

const SAMPLE: &str = "tests/flags/sample.c";

/// Compiles the sample to assembly, or gives the messages.
fn assembly(mut compiler: Command, flags: &[&str]) -> Result<Vec<u8>, String> {
    let output =
        compiler.args(["-O2", "-S", "-fno-verbose-asm", "-o", "-"]).arg(path(SAMPLE)).args(flags).output().unwrap();
    if output.status.success() { Ok(output.stdout) } else { Err(String::from_utf8_lossy(&output.stderr).into()) }
}

/// Checks one line of the list, and says whether it had any effect on clang.
fn check(line: &str, folder: &Folder) -> Result<bool, String> {
    let (treatment, flags) = line.split_once(' ').expect("a line has a treatment and flags");
    let flags: Vec<&str> = flags.split_whitespace().collect();
    let (&flag, setting) = flags.split_last().expect("a line has a flag");
    let clang = |flags| {
        let mut clang = tool(Tool::Clang);
        clang.current_dir(folder.at(""));
        assembly(clang, flags)
    };
    // An older clang lacks some of the flags.
    let Ok(theirs) = clang(&flags) else { return Ok(false) };
    if clang(setting)? == theirs {
        return Ok(false);
    }
    let ours = |flags| assembly(folder.eggress("cc"), flags);
    let holds = match (treatment, ours(&flags)) {
        ("honoured", Ok(text)) => text != ours(setting)?,
        ("refused", Err(message)) => message.contains("is not supported"),
        ("hint", Ok(_)) => is_documented(flag),
        (_, outcome) => return Err(format!("{line}: {}", outcome.err().unwrap_or("it is accepted".into()))),
    };
    if holds { Ok(true) } else { Err(format!("{line}: it is not")) }
}

/// Whether the manual has the flag in a row of hints.
fn is_documented(flag: &str) -> bool {
    let name = flag.split('=').next().unwrap_or(flag);
    let spellings = [name.into(), name.replace("-fno-", "-f")].map(|name: String| format!("`{name}`"));
    let pages = ["docs/attributes.md", "docs/commands.md"].map(|page| fs::read_to_string(path(page)).unwrap());
    let mut hints =
        pages.iter().flat_map(|page| page.lines()).filter(|row| row.contains("| hint |") || row.starts_with("| Hints"));
    hints.any(|row| spellings.iter().any(|spelling| row.contains(spelling)))
}

#[test]
fn each_flag_is_honoured_refused_or_a_hint() {
    let (list, folder) = (fs::read_to_string(path("tests/flags/flags.txt")).unwrap(), Folder::with(&[]));
    let lines: Vec<&str> = list.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).collect();
    let outcomes: Vec<_> = lines.par_iter().map(|line| check(line, &folder)).collect();
    let failures: Vec<&String> = outcomes.iter().filter_map(|outcome| outcome.as_ref().err()).collect();
    assert!(failures.is_empty(), "{failures:#?}");
    let effective = outcomes.iter().filter(|&outcome| *outcome == Ok(true)).count();
    assert!(4 * effective > 3 * lines.len(), "only {effective} of the flags change the sample");

    // The check can fail.
    for wrong in ["honoured -msave-restore", "refused -fcommon", "hint -fcommon"] {
        assert!(check(wrong, &folder).is_err(), "{wrong}");
    }
}
