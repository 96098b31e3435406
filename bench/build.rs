//! Compiles the QEMU plugin that `eggress batch` embeds.

use std::path::PathBuf;
use std::process::Command;
use std::{env, fs};

const SOURCE: &str = "src/batch/plugin.rs";

fn main() {
    println!("cargo::rerun-if-changed={SOURCE}");
    let variable = |name| env::var_os(name).expect("cargo sets it");
    let library = PathBuf::from(variable("OUT_DIR")).join("plugin.so");
    // Only Linux has QEMU's user mode, and only there may a library leave symbols to the program that loads it.
    if variable("CARGO_CFG_TARGET_OS") != "linux" {
        return fs::write(library, []).expect("the output folder is writable");
    }
    let status = Command::new(variable("RUSTC"))
        .args([SOURCE, "--edition=2024", "--crate-type=cdylib", "-O", "-Cpanic=abort", "-Cstrip=symbols"])
        .arg("--target")
        .arg(variable("TARGET"))
        .arg("-o")
        .arg(library)
        .status();
    assert!(status.expect("rustc runs").success(), "{SOURCE} does not compile");
}
