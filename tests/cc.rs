//! `eggress cc` and `eggress c++` in a compiler's place.

mod common;

use std::process::Command;

use common::{Folder, emulate, stdout};

const PROJECT: &[(&str, &str)] = &[
    ("root.h", "double root(double);\n"),
    ("root.c", "#include <math.h>\n#include \"root.h\"\ndouble root(double x) { return cbrt(x) * SCALE; }\n"),
    ("main.c", "#include <stdio.h>\n#include \"root.h\"\nint main(void) { printf(\"%g\\n\", root(27)); }\n"),
];

fn cc() -> String {
    format!("{} cc", env!("CARGO_BIN_EXE_eggress"))
}

#[test]
fn sources_objects_assembly_and_libraries_link() {
    let folder = Folder::with(PROJECT);
    stdout(&mut folder.eggress("cc -O2 -g -D SCALE=2 main.c root.c -lm"));
    assert_eq!(emulate(&folder.at("a.out")), "6\n");
    stdout(&mut folder.eggress("cc -Os -DSCALE=3 -S root.c"));
    stdout(&mut folder.eggress("cc -c main.c -flto"));
    assert_eq!(folder.read("root.s"), stdout(&mut folder.eggress("compile root.c --objective size -- -Os -DSCALE=3")));
    stdout(&mut folder.eggress("cc -static main.o root.s -o program -l m"));
    assert_eq!(emulate(&folder.at("program")), "9\n");
}

#[test]
fn a_shared_library_loads() {
    let folder = Folder::with(PROJECT);
    stdout(&mut folder.eggress("cc -O1 -fPIC -shared -DSCALE=5 root.c -lm -o libroot.so"));
    stdout(&mut folder.eggress("cc main.c -L. -lroot -Wl,-rpath,$ORIGIN -o program"));
    assert_eq!(emulate(&folder.at("program")), "15\n");
}

#[test]
fn the_cxx_driver_links_its_library() {
    let source = "#include <cstdio>\n#include <stdexcept>\n\
        int main() { try { throw std::runtime_error(\"thrown\"); } catch (std::exception &e) { puts(e.what()); } }";
    let folder = Folder::with(&[("source.txt", source), ("arguments", "-x c++ 'source.txt'\r\n-o program")]);
    stdout(&mut folder.eggress("c++ @arguments"));
    assert_eq!(emulate(&folder.at("program")), "thrown\n");
}

#[test]
fn preprocessing_and_dependencies_are_as_in_clang() {
    let folder = Folder::with(PROJECT);
    assert!(stdout(&mut folder.eggress("cc -E -DSCALE=7 root.c")).contains("cbrt(x) * 7"));
    stdout(&mut folder.eggress("cc -MMD -c main.c -o other.o"));
    assert_eq!(folder.read("other.d"), "other.o: main.c root.h\n");
}

#[test]
fn our_options_come_from_flags_and_the_environment() {
    let folder = Folder::with(PROJECT);
    let assembly = |flags: &str, inherited: &str| {
        stdout(folder.eggress(&format!("cc -DSCALE=1 -S root.c -o - {flags}")).env("EGGRESS_FLAGS", inherited))
    };
    assert_ne!(assembly("", "--disable promote"), assembly("", ""));
    assert_eq!(assembly("--eggress-disable=promote", ""), assembly("", "--disable promote"));
}

#[test]
fn a_failure_leaves_no_object() {
    let folder = Folder::with(PROJECT);
    let output = folder.eggress("cc -c root.c").output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("SCALE"));
    assert!(output.status.code() == Some(1) && !folder.at("root.o").exists());
}

#[test]
fn an_output_never_replaces_a_source() {
    let folder = Folder::with(PROJECT);
    let source = folder.read("root.c");
    for arguments in
        ["-c root.c -o root.c", "-S root.c -o ./root.c", "-E root.c -oroot.c", "main.c root.c -lm -o root.c"]
    {
        let output = folder.eggress(&format!("cc -DSCALE=1 {arguments}")).output().unwrap();
        assert!(output.status.code() == Some(2) && folder.read("root.c") == source, "{arguments}");
    }
}

#[test]
fn make_builds_a_project() {
    let makefile = [("Makefile", "CFLAGS = -O2 -DSCALE=4\nLDLIBS = -lm\nmain: main.o root.o\n")];
    let folder = Folder::with(&[PROJECT, &makefile].concat());
    stdout(Command::new("make").arg(format!("CC={}", cc())).current_dir(folder.at("")));
    assert_eq!(emulate(&folder.at("main")), "12\n");
}

#[test]
fn cmake_builds_a_project() {
    let lists = "cmake_minimum_required(VERSION 3.13)\nproject(root C)\ninclude(CheckTypeSize)\ncheck_type_size(long SCALE)\n\
        add_library(root root.c)\ntarget_compile_definitions(root PRIVATE SCALE=${SCALE})\n\
        add_executable(main main.c)\ntarget_link_libraries(main root m)\n";
    let folder = Folder::with(&[PROJECT, &[("CMakeLists.txt", lists)]].concat());
    let cmake =
        |arguments: &[&str]| stdout(Command::new("cmake").args(arguments).env("CC", cc()).current_dir(folder.at("")));
    cmake(&["-B", "build", "-DCMAKE_SYSTEM_NAME=Linux", "-DCMAKE_BUILD_TYPE=Release"]);
    cmake(&["--build", "build"]);
    assert_eq!(emulate(&folder.at("build/main")), "24\n");
}
