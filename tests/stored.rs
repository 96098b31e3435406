//! Files that version 0.1.0 wrote or read still open whole. Those in `tests/stored` are never made anew.
//!
//! Each program's folder holds its source, what it prints, and its `.eir` as read and after each pass.

mod common;

use std::fs;

use common::{Folder, emulate, files, path, stdout, tool};
use eggress::toolchain::Tool;
use serde_json::Value;

fn every_stage_compiles_and_runs(program: &str) {
    let (folder, stored) = (Folder::with(&[]), format!("tests/stored/{program}"));
    let expected = fs::read_to_string(path(&stored).join("expected")).unwrap();
    let stages: Vec<_> = files(&stored).into_iter().filter(|file| file.extension() == Some("eir".as_ref())).collect();
    assert_eq!(stages.len(), 9);
    for stage in stages {
        stdout(folder.eggress("compile --validate -o program.s").arg(&stage));
        stdout(tool(Tool::Gxx).args(["program.s", "-o", "program"]).current_dir(folder.at("")));
        assert_eq!(emulate(&folder.at("program")), expected, "{}", stage.display());
    }
}

#[test]
fn computed_gotos_canaries_and_varargs() {
    every_stage_compiles_and_runs("control");
}

#[test]
fn strict_floats_atomics_assembly_and_thread_locals() {
    every_stage_compiles_and_runs("machine");
}

#[test]
fn exceptions_constructors_and_member_pointers() {
    every_stage_compiles_and_runs("objects");
}

#[test]
fn rules_are_sound_and_apply() {
    let sum = "func @f(%a: i64, %b: i64) -> i64 {\n%x = or %a, %b\n%y = and %a, %b\n%z = add %x, %y\nreturn %z\n}";
    let (folder, rules) = (Folder::with(&[("a.eir", sum)]), path("tests/stored/mine.rules"));
    assert!(stdout(folder.eggress("check rules").arg(&rules)).starts_with("5 rules, no counterexample"));
    assert!(!stdout(folder.eggress("opt a.eir --passes optimize --rules").arg(&rules)).contains(" or "));
}

#[test]
fn a_suite_runs() {
    let table = stdout(Folder::with(&[]).eggress("batch --out out").arg(path("tests/stored/suite")));
    assert_eq!(table.matches("1 of 1").count(), 3, "{table}");
}

/// Whether `new` has all that `old` has. It may have gained fields.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn shards_merge_with_every_figure() {
    let (folder, stored) = (Folder::with(&[]), path("tests/stored/results"));
    stdout(folder.eggress("merge --out out").args([stored.join("shard1.json"), stored.join("shard2.json")]));
    let texts = [folder.read("out/results.json"), fs::read_to_string(stored.join("merged.json")).unwrap()];
    let [new, old] = texts.map(|text| serde_json::from_str::<Value>(&text).unwrap());
    assert!(keeps(&new, &old), "{new}");
}
