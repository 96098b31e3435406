//! The prover proves the built-in rules, refutes unsound ones, and stands between `--rules` and the code.

mod common;

use std::fs;

use common::{Folder, failure, files, path, stdout};
use eggress::check::rules::{Finding, Prover, Solver, Verdict, Widths, check};
use eggress::rewrite::{Rule, builtin_rules, parse_rules};

fn findings(rules: &[Rule]) -> Vec<Finding> {
    let prover = Prover { solver: Some(Solver::new().unwrap()), cases: 2000, seed: 1, keeps_queries: false };
    check(rules, &prover, Widths::Usual, || ()).unwrap()
}

fn finding(rule: &str) -> Finding {
    findings(&parse_rules(rule).unwrap_or_else(|error| panic!("{rule}: {error}"))).remove(0)
}

#[test]
fn each_built_in_rule_is_proved_or_listed() {
    let (findings, docs) = (findings(&builtin_rules()), fs::read_to_string(path("docs/checks.md")).unwrap());
    let open: Vec<&Finding> = findings.iter().filter(|finding| finding.verdict != Verdict::Proved).collect();
    for finding in &open {
        assert!(!finding.is_fatal() && docs.contains(&format!("`{}`", finding.rule.name())), "{finding}");
    }
    assert!(open.len() * 100 <= findings.len() * 3, "{} of {} are unproved", open.len(), findings.len());
}

#[test]
fn unsound_rules_are_refuted() {
    for (rule, symptom) in [
        ("r: (sdiv ?x 2) => (ashr ?x 1)", "the left side is"),
        ("r: (add ?x ?y) => (add_nsw ?x ?y)", "the right poison"),
        ("r: (freeze ?x) => ?x", "?x = i1 poison"),
        ("r: (select:i1 ?c ?a 0) => (and ?c ?a)", "poison"),
        ("r: (fadd:f64 ?x 0) => ?x", "fails at f64, ?x = f64 0x"),
        ("r: (feq (fmul ?x:f32 0x40400000) 0x4b7fffff) => 0", "?x = f32 0x4aaaaaaa"),
        ("r: (udiv:i64 ?x #c) => 0 if #c == 1000003", "the left side is"),
        ("r: (and ?x #c) => ?x if maybe(?x) < 256 && #c * 3 == 381", "#c = i8 0x7f"),
        ("r: (add ?x 1) => ?x if width(?x) == 37", "fails at i37"),
        ("r: (eq (xor ?x:i64 (lshr ?x 7)) 0x123456789abcdef) => 0", "the left side is 0x1"),
        ("r: (shl (shl ?x:i64 #a) #b) => (shl ?x [#a + #b]) if #a + #b <= 64", "poison"),
        (
            "r: (udiv:i64 ?x #d) => (lshr (mulhu ?x [reciprocal(#d, precision(#d, 63, 64))]) [precision(#d, 63, 64) - 64]) if #d > 2",
            "the left side is",
        ),
        // Memory
        ("r: (load (store ?m ?q ?v) ?p) => (load ?m ?p)", "the left side is"),
        ("r: (load:i32 (store ?m (add ?p #c) ?v:i32) ?p) => (load ?m ?p) if #c >= 3 || #c <= -4", "#c = i64 0x3"),
        ("r: (load:i8 (store ?m ?p ?v:i32) (add ?p 1)) => (trunc (lshr ?v 16))", "the left side is"),
        ("r: (load:i64 (store ?m ?p ?v:i32) ?p) => (zext ?v)", "the left side is"),
        ("r: (eq (load:i32 ?m ?p) 0x12345678) => (eq (load:i16 ?m ?p) 0x5678)", "the right 0x1"),
        // Aggregates and the ABI
        ("r: (extract (insert ?a ?v #j) #i) => (extract ?a #i)", "the left side is"),
        ("r: (extract (zero) #i) => (undef)", "data_member"),
        ("r: (slice ?x 8) => (trunc ?x)", "the left side is"),
        ("r: (widen_sign:xlen ?x) => (zext ?x)", "the left side is"),
        ("r: (narrow ?r) => (trunc (assume_sext ?r [width(result)]))", "the right poison"),
        ("r: (widen:f32 ?x:f16) => (bitcast (zext:i32 (bitcast:i16 ?x)))", "the left side is 0xffff0000"),
        ("r: (to_derived ?m:xlen ?by) => (add ?m ?by)", "0xffffffff, ?by"),
        ("r: (member_eq ?a:method ?b) => (eq (extract:xlen ?a 0) (extract ?b 0))", "the right 0x1"),
        // Machine instructions
        ("r: (add ?x #c) => (rv.addi ?x #c)", "no valid instruction"),
        ("r: (add:i64 ?x ?y) => (rv.addw ?x ?y)", "the left side is"),
        ("r: (lshr:xlen ?x 31) => (rv.srliw ?x 31)", "on `rv64"),
        ("r: (ashr:xlen (ashr ?x 31) 31) => (ashr ?x 62)", "on `rv32"),
        ("r: (add ?x 1) => ?x if !has(zbb)", "_zba_zbs`"),
        ("r: (rv.sltiu (rv.addi ?x 1234) 1) => 0", "?x = i64 0xfffffffffffffb2e"),
    ] {
        let found = finding(rule);
        assert!(matches!(&found.verdict, Verdict::Refuted(how) if how.contains(symptom)), "{rule}: {found}");
    }
}

#[test]
fn sound_rules_with_wide_products_are_proved() {
    for rule in [
        "r: (mul:i64 ?x #c) => (sub (shl ?x 10) (mul ?x 24)) if #c == 1000",
        "r: (udiv ?x:i64 10) => (lshr (mulhu ?x [reciprocal(10, 67)]) 3)",
        "r: (add (mul ?x ?a) (mul ?x ?b)) => (mul ?x (add ?a ?b))",
    ] {
        assert_eq!(finding(rule).verdict, Verdict::Proved, "{rule}");
    }
    assert_eq!(finding("r: (and ?x #c) => ?x if #c > #c").verdict, Verdict::NeverApplies);
}

const IDENTITY: (&str, &str) = ("a.eir", "func @f(%x: i64) -> i64 { return %x }");

#[test]
fn rules_that_pass_every_random_case_are_refuted() {
    let folder = Folder::with(&[IDENTITY]);
    for file in files("tests/rules") {
        let checked = folder.eggress("check rules").arg(&file).output().unwrap();
        assert!(
            checked.status.code() == Some(1) && String::from_utf8_lossy(&checked.stderr).contains("is refuted"),
            "{checked:?}"
        );
        let (status, message) = failure(folder.eggress("compile a.eir --trust-rules --rules").arg(&file));
        assert!(status == 1 && message.contains("is refuted"), "{message}");
    }
}

#[test]
fn an_unproved_rule_needs_trust_and_the_report_names_it() {
    let rule = "exact: (sdiv_exact ?x:i32 #d) => (mul ?x [inverse(#d)]) if #d & 1 == 1";
    let folder = Folder::with(&[IDENTITY, ("mine.rules", rule)]);
    let (status, message) = failure(&mut folder.eggress("compile a.eir --rules mine.rules"));
    assert!(
        status == 1 && message.contains("`exact` is unproved at i32") && message.contains("--trust-rules"),
        "{message}"
    );
    // Without a solver, a trusted rule is only tested.
    stdout(
        folder.eggress("compile a.eir --rules mine.rules --trust-rules --report r.json").env("EGGRESS_Z3", "absent"),
    );
    let report: serde_json::Value = serde_json::from_str(&folder.read("r.json")).unwrap();
    assert_eq!(report["trusted_rules"], serde_json::json!(["exact"]));
    let (_, message) = failure(folder.eggress("compile a.eir --rules mine.rules").env("EGGRESS_Z3", "absent"));
    assert!(message.contains("EGGRESS_Z3"), "{message}");
    stdout(folder.eggress("compile a.eir").env("EGGRESS_Z3", "absent"));
}

#[test]
fn the_queries_that_are_written_stand_alone() {
    let folder = Folder::with(&[]);
    assert!(stdout(&mut folder.eggress("check rules --only add-not --smt queries")).contains("1  proved"));
    let queries: Vec<_> = fs::read_dir(folder.at("queries")).unwrap().map(|entry| entry.unwrap().path()).collect();
    assert!(queries.len() >= 7, "{queries:?}");
    for query in queries {
        assert_eq!(stdout(common::tool(eggress::toolchain::Tool::Z3).arg(query)), "unsat\n");
    }
}
