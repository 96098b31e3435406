//! Shows what passes do. `make bless` rewrites the expected output, and `tests/programs.rs` executes the same files.
//!
//! Each `.eir` or `.ll` file in `tests/files` has its output in `NAME.expected`. Comments say how to get it, and what
//! must hold of it however it is blessed:
//!
//! - `// run: ...` is the eggress command, without the input,
//! - `// present: ...` and `// absent: ...` list words.
//!
//! An example in the `.eir` reference may have the same comments, and has no expected file.

mod common;

use std::path::Path;
use std::{env, fs};

use common::{directive, eggress, name, stdout};
use libtest_mimic::{Arguments, Failed, Trial};

fn main() {
    let files = common::files("tests/files").into_iter().filter(|path| !directive(path, "run").is_empty());
    let examples = common::documented_examples("files").into_iter().filter(|path| !directive(path, "run").is_empty());
    let files = files.map(|path| Trial::test(name(&path).to_owned(), move || compare(&path, &output(&path)?)));
    let examples = examples.map(|path| Trial::test(name(&path).to_owned(), move || output(&path).map(drop)));
    libtest_mimic::run(&Arguments::from_args(), files.chain(examples).collect()).exit();
}

fn output(path: &Path) -> Result<String, Failed> {
    let output = stdout(eggress().args(directive(path, "run")).arg("--validate").arg(path));
    let has =
        |word: &String| output.split(|c: char| c.is_whitespace() || "(),:".contains(c)).any(|found| found == word);
    if let Some(word) = directive(path, "present").iter().find(|word| !has(word)) {
        return Err(format!("`{word}` is missing from\n{output}").into());
    }
    if let Some(word) = directive(path, "absent").into_iter().find(has) {
        return Err(format!("`{word}` is still in\n{output}").into());
    }
    Ok(output)
}

fn compare(path: &Path, output: &str) -> Result<(), Failed> {
    let expected = path.with_extension("expected");
    if env::var_os("BLESS").is_some() {
        fs::write(&expected, output)?;
    }
    if fs::read_to_string(&expected).is_ok_and(|expected| expected == output) {
        return Ok(());
    }
    Err(format!("{} differs from this output; if the output is right, run `make bless`\n{output}", expected.display())
        .into())
}
