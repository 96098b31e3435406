//! `-g`, as gdb, `addr2line` and LLVM's verifier see it.

mod common;

use std::fs;
use std::process::{Command, Stdio};
use std::thread::sleep;
use std::time::Duration;

use common::{Folder, eggress, llvm_tool, path, stdout};
use eggress::ir::target::{Relocation, System, Target};
use eggress::platform::Platform;
use eggress::toolchain::Tool;
use object::{Object, ObjectSymbol};

const SOURCE: &str = "tests/debug/walk.c";

/// `walk.c:7`, for the line that ends in this comment.
fn place(comment: &str) -> String {
    let find = |name: &str| {
        let text = fs::read_to_string(path("tests/debug").join(name)).unwrap();
        let index = text.lines().position(|line| line.ends_with(&format!("// {comment}")))?;
        Some(format!("{name}:{}", index + 1))
    };
    find("walk.c").or_else(|| find("walk.h")).unwrap()
}

/// Compiles the source with these flags, and has `tool` assemble and link it as `program`.
fn build(folder: &Folder, target: Target, flags: &str, tool: Tool) {
    let mut compile = folder.eggress(&format!("cc -S -o walk.s {flags}"));
    stdout(compile.args(Platform(target).clang_flags()).arg(path(SOURCE)));
    let linker = if tool == Tool::Clang { "-fuse-ld=lld" } else { "-fuse-ld=bfd" };
    let inputs = ["walk.s", "-static", "-Wa,--fatal-warnings", "-Wl,--gc-sections", linker];
    stdout(Platform(target).linker(tool, &inputs, &folder.at("program")).unwrap().current_dir(folder.at("")));
    // The libraries' own debug information is not always to LLVM's liking.
    let alone = ["-nostdlib", "-Wl,--unresolved-symbols=ignore-all,--entry=main", "-o", "alone"];
    stdout(Platform(target).compiler(tool).unwrap().args(inputs).args(alone).current_dir(folder.at("")));
    stdout(llvm_tool("llvm-dwarfdump").arg("--verify").arg(folder.at("alone")));
}

/// The frames at the stop after each command, as `function file:line`.
fn stops(folder: &Folder, target: Target, commands: &[&str]) -> Vec<Vec<String>> {
    let socket = folder.at("socket");
    let mut emulator = Platform(target).emulator().unwrap();
    let mut qemu = emulator.arg("-g").arg(&socket).arg(folder.at("program")).stderr(Stdio::null()).spawn().unwrap();
    while !socket.exists() && qemu.try_wait().unwrap().is_none() {
        sleep(Duration::from_millis(10));
    }
    let mut script = format!("set filename-display basename\ntarget remote {}\n", socket.display());
    commands.iter().for_each(|command| script += &format!("{command}\necho STOP\\n\nbacktrace\n"));
    fs::write(folder.at("script"), script).unwrap();
    let mut gdb = Command::new("timeout");
    let output = gdb
        .args(["120", "gdb-multiarch", "-nx", "-batch", "-x", "script", "program"])
        .current_dir(folder.at(""))
        .output();
    qemu.kill().and_then(|()| qemu.wait()).unwrap();
    let output = output.unwrap();
    assert!(output.status.success(), "{output:?}");
    let frame = |line: &str| {
        let (call, place) = line.strip_prefix('#')?.split_once(" () at ")?;
        Some(format!("{} {place}", call.rsplit(' ').next()?))
    };
    let text = String::from_utf8(output.stdout).unwrap();
    text.split("STOP\n").skip(1).map(|stop| stop.lines().filter_map(frame).collect()).collect()
}

#[test]
fn gdb_breaks_steps_and_shows_inlined_frames() {
    let embedded = Target {
        system: System::BareMetal,
        relocation: Relocation::Static,
        ..Target::linux("rv32imac".parse().unwrap())
    };
    let frame = |function: &str, comment: &str| format!("{function} {}", place(comment));
    let in_twice = [frame("twice", "in twice"), frame("sum", "calls twice"), frame("main", "calls sum")];
    let in_record = [&[frame("record", "in record")], &in_twice[..]].concat();
    let break_at = |comment| format!("delete\nbreak {}\ncontinue", place(comment));
    let (break_in_twice, break_at_third) = (break_at("in twice"), break_at("third"));
    let session = [
        ("break main\ncontinue", vec![frame("main", "first")]),
        ("next", vec![frame("main", "calls sum")]),
        (&break_in_twice, in_twice.to_vec()),
        ("step", in_record),
        (&break_at_third, vec![frame("main", "third")]),
        ("next", vec![frame("main", "fourth")]),
    ];
    let (commands, expected): (Vec<&str>, Vec<_>) = session.into_iter().unzip();
    for (target, flags, tool) in [
        (Target::default(), "-O0 -g", Tool::Gcc),
        (Target::default(), "-O2 -g -ffunction-sections", Tool::Clang),
        (embedded, "-O2 -gdwarf-4 -ffunction-sections", Tool::Gcc),
        (embedded, "-O0 -gdwarf-2", Tool::Clang),
    ] {
        let folder = Folder::with(&[]);
        build(&folder, target, flags, tool);
        assert_eq!(stops(&folder, target, &commands), expected, "{} {flags} {tool:?}", target.isa);
    }
}

#[test]
fn addr2line_names_inlined_calls() {
    let folder = Folder::with(&[]);
    build(&folder, Target::default(), "-O2 -g", Tool::Gcc);
    let bytes = fs::read(folder.at("program")).unwrap();
    let program = object::File::parse(&*bytes).unwrap();
    let sum = program.symbol_by_name("sum").unwrap();
    let addresses = (sum.address()..sum.address() + sum.size()).step_by(2).map(|address| format!("{address:#x}"));
    let text =
        stdout(Command::new("riscv64-linux-gnu-addr2line").args(["-fise"]).arg(folder.at("program")).args(addresses));
    assert!(text.contains(&format!("twice\n{}\nsum\n{}\n", place("in twice"), place("calls twice"))), "{text}");
    assert!(!text.contains('?'), "{text}");
}

#[test]
fn the_instructions_are_the_same_without_it() {
    let sources = [SOURCE, "tests/flags/sample.c", "tests/emission/frames.c", "tests/emission/library.cpp"];
    for (source, level) in sources.into_iter().flat_map(|source| [(source, "-O0"), (source, "-O2")]) {
        let instructions = |debug: &str| {
            let text = stdout(eggress().arg("compile").arg(path(source)).args(["--", level, debug]));
            assert_eq!(text.contains("\t.loc\t"), debug == "-g");
            let is_instruction = |line: &&str| line.starts_with('\t') && !line.starts_with("\t.");
            text.lines().filter(is_instruction).map(String::from).collect::<Vec<_>>()
        };
        assert_eq!(instructions("-g"), instructions("-g0"), "{source} {level}");
    }
}

#[test]
fn a_resumed_compile_keeps_its_locations() {
    let folder = Folder::with(&[]);
    let run = |arguments: &str| stdout(folder.eggress(arguments).arg(path(SOURCE)).args(["--", "-O2", "-g"]));
    let direct = run("compile");
    for stop in ["opt", "compile --stop-after select", "compile --stop-after frame"] {
        fs::write(folder.at("stopped.eir"), run(stop)).unwrap();
        assert_eq!(stdout(&mut folder.eggress("compile stopped.eir")), direct, "{stop}");
    }
}
