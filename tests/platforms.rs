//! Programs link and run for every kind of target. Other compilers make the code here, so that only that is tested.

mod common;

use std::fs;

use common::{Folder, emulate_on, path, stdout};
use eggress::ir::target::{Abi, System, Target};
use eggress::platform::Platform;
use eggress::toolchain::Tool;

#[test]
fn a_program_has_its_library_on_every_platform() {
    for (isa, abi, tool, flag) in [
        ("rv32i", Abi::Ilp32, Tool::Clang, "-O1"),
        ("rv32imac_zbb", Abi::Ilp32, Tool::Gcc, "-O1"),
        ("rv32gc", Abi::Ilp32f, Tool::Clang, "-fPIC"),
        ("rv32gc_zfhmin", Abi::Ilp32d, Tool::Clang, "-O1"),
        ("rv64imc", Abi::Lp64, Tool::Clang, "-O1"),
        ("rv64ifd", Abi::Lp64f, Tool::Gcc, "-O1"),
        ("rv64gc", Abi::Lp64d, Tool::Clang, "-O1"),
    ] {
        let target = Target { abi, system: System::BareMetal, ..Target::linux(isa.parse().unwrap()) };
        let folder = Folder::with(&[]);
        fs::copy(path("tests/platforms/library.c"), folder.at("library.c")).unwrap();
        let mut linker = Platform(target).linker(tool, &["library.c", flag], &folder.at("program")).unwrap();
        stdout(linker.current_dir(folder.at("")));
        assert_eq!(emulate_on(target, &folder.at("program")), "early 1 7 12345678901 1.5 llo late last\n", "{isa}");
    }
}
