//! `eggress batch`, `merge` and `diff`, profiles, and the pages that they and `--emit html` write.

#[path = "../common/mod.rs"]
mod common;

mod diff;
mod faults;
mod manifest;
mod measure;
mod pages;
mod profiles;
mod slurm;
mod walk;

use std::process::Output;
use std::time::{Duration, Instant};

use common::Folder;
use serde_json::Value;

/// Goes round a loop of five instructions, one of them a load through sp, as often as its first argument says.
const LOOP: &str = r#"
#include <stdio.h>
#include <stdlib.h>
#include "greeting.h"
__attribute__((noinline)) void spin(long n) {
    __asm__ volatile("1: ld zero, 0(sp); mul zero, zero, zero; div zero, zero, zero; addi %0, %0, -1; bnez %0, 1b" : "+r"(n));
}
int main(int count, char **arguments) {
    spin(count > 1 ? atol(arguments[1]) : 1);
    puts(GREETING);
}
"#;

/// A folder with [`LOOP`] and these files.
fn suite(files: &[(&str, &str)]) -> Folder {
    Folder::with(&[&[("loop.c", LOOP), ("greeting.h", "#define GREETING \"hello\"")], files].concat())
}

fn looping(name: &str, count: u32) -> String {
    format!("[[program]]\nname = '{name}'\nsources = ['loop.c']\nargs = ['{count}']\n")
}

/// The results in `out`, without the times.
fn results(suite: &Folder, out: &str) -> Value {
    let timeless = |line: &str| match line.split_once("\"seconds\":") {
        Some((_, rest)) => format!("\"seconds\": 0{}", if rest.ends_with(',') { "," } else { "" }),
        None => line.into(),
    };
    let text = suite.read(&format!("{out}/results.json"));
    serde_json::from_str(&text.lines().map(timeless).collect::<String>()).unwrap()
}

fn column<'a>(results: &'a Value, key: &str) -> Vec<&'a str> {
    results["rows"].as_array().unwrap().iter().map(|row| row[key].as_str().unwrap()).collect()
}

fn messages(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into()
}

/// The figures of a row's function.
fn function<'a>(row: &'a Value, name: &str) -> &'a Value {
    let functions = row["measured"]["functions"].as_array().unwrap_or_else(|| panic!("{row}"));
    functions.iter().find(|function| function["name"] == name).unwrap()
}

/// A file in a row's folder.
fn job_file(suite: &Folder, row: &Value, name: &str) -> String {
    suite.read(&format!("out/{}/{name}", row["folder"].as_str().unwrap()))
}

/// The limit only turns a hang into a failure.
fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(300), "waited in vain until {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}
