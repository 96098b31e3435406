//! `eggress check abi` passes, and fails when the two sides disagree.

mod common;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use common::{Folder, stdout};
use eggress::toolchain::Tool;

#[test]
fn random_signatures_agree_with_gcc_and_clang() {
    let summary = stdout(&mut Folder::with(&[]).eggress("check abi --cases 480 --seed 1"));
    assert!(summary.contains("480 signatures agree") && summary.matches("80 for").count() == 6, "{summary}");
}

#[test]
fn a_peer_with_another_layout_is_caught_and_the_case_shrinks() {
    let gcc = format!("#!/bin/sh\nexec '{}' -fpack-struct \"$@\"\n", Tool::Gcc.path().unwrap().display());
    let folder = Folder::with(&[("packing-gcc", &gcc)]);
    fs::set_permissions(folder.at("packing-gcc"), fs::Permissions::from_mode(0o755)).unwrap();
    let mut check = folder.eggress("check abi --mabi lp64d --cases 30 --out found");
    let output = check.env("EGGRESS_GCC", folder.at("packing-gcc")).output().unwrap();
    let message = String::from_utf8_lossy(&output.stderr);
    assert_eq!(output.status.code(), Some(1), "{message}");
    assert!((1..=2).contains(&message.matches("typedef").count()) && !message.contains(" m3"), "{message}");
    stdout(&mut folder.eggress("compile found/ours.eir"));
}
