//! What only the assemblers, the linker and the unwinder can tell about the assembly.

mod common;

use std::fmt::Write;
use std::fs;
use std::path::Path;

use common::{Folder, eggress, emulate, path, stdout, tool};
use eggress::toolchain::Tool;
use object::{Object, ObjectSection, ObjectSymbol};

const ASSEMBLERS: [Tool; 2] = [Tool::Gcc, Tool::Clang];

fn assemble(assembler: Tool, assembly: &Path, object: &Path) {
    stdout(tool(assembler).args(["-Wa,--fatal-warnings", "-c"]).arg(assembly).arg("-o").arg(object));
}

/// Puts a breakpoint before each instruction. A label that names an `auipc` must stay on it.
fn with_breakpoints(assembly: &str) -> String {
    let is_inst = |line: &str| line.starts_with('\t') && !line.starts_with("\t.") && !line.starts_with("\tauipc");
    assembly.lines().flat_map(|line| [if is_inst(line) { "\tc.ebreak\n" } else { "" }, line, "\n"]).collect()
}

#[test]
fn the_stack_unwinds_from_every_instruction() {
    let scratch = Folder::with(&[]);
    let at = |name: &str| scratch.at(name);
    let link = |assembly: &str, assembler| {
        fs::write(at("frames.s"), with_breakpoints(assembly)).unwrap();
        assemble(assembler, &at("frames.s"), &at("frames.o"));
        let flags = ["-O1", "-static", "-fasynchronous-unwind-tables", "-o"];
        stdout(tool(Tool::Gcc).arg(path("tests/emission/unwind.c")).arg(at("frames.o")).args(flags).arg(at("program")));
    };
    let compile =
        |options: &[&str]| stdout(eggress().arg("compile").arg(path("tests/emission/frames.c")).args(options));
    let variants: [&[&str]; 5] = [
        &[],
        &["--objective=size"],
        &["--allocator=greedy", "--regs=12"],
        &["--", "-O0"],
        &["--", "-fstack-clash-protection", "-fno-omit-frame-pointer"],
    ];
    for (options, assembler) in variants.into_iter().zip(ASSEMBLERS.into_iter().cycle()) {
        link(&compile(options), assembler);
        let stops: u32 = emulate(&at("program")).trim().parse().unwrap();
        assert!(stops > 500, "only {stops} stops with {options:?}");
    }
    // The check can fail.
    link(&compile(&[]).replace(".cfi_offset s0,", "# "), Tool::Gcc);
    assert!(!tool(Tool::Qemu).arg(at("program")).output().unwrap().status.success());
}

#[test]
fn a_shared_library_can_be_interposed_and_thrown_through() {
    let scratch = Folder::with(&[]);
    let at = |name: &str| scratch.at(name);
    for assembler in ASSEMBLERS {
        for (name, model) in [("library", "-fPIC"), ("program", "-fPIE")] {
            let source = path(&format!("tests/emission/{name}.cpp"));
            stdout(eggress().arg("compile").arg(source).arg("-o").arg(at("code.s")).args(["--", model]));
            assemble(assembler, &at("code.s"), &at(&format!("{name}.o")));
        }
        stdout(tool(Tool::Gxx).args(["-shared", "-Wl,-z,text"]).arg(at("library.o")).arg("-o").arg(at("library.so")));
        stdout(tool(Tool::Gxx).arg(at("program.o")).arg(at("library.so")).arg("-o").arg(at("program")));
        assert_eq!(emulate(&at("program")), "58338 1 6\n");
    }
}

const ODD_NAMES: [&[u8]; 19] = [
    b"a0",
    b"sp",
    b"1",
    b"1b",
    b"a b",
    b"a\"b",
    b"a\\b",
    b"a\\",
    b"a,b;c#d",
    b"a@plt",
    b"%hi(x)",
    b"a/*b",
    b"a'b",
    b"$a",
    b"x+4",
    b"x:",
    b"a\tb",
    "größe".as_bytes(),
    b"a\xff",
];

/// Names that only a symbol of this file may have.
const RESERVED_NAMES: [&[u8]; 4] = [b".", b".text", b".L0_1", b"\n\tebreak\n"];

fn quoted(name: &[u8]) -> String {
    name.iter().fold(String::from("\""), |text, byte| format!("{text}\\{byte:02X}")) + "\""
}

/// Uses each name for a function, for a variable or for an alias, as `kind` says, and sums what they hold.
fn module_of_names(kind: &str) -> String {
    let external = ODD_NAMES.iter().copied().chain([&b"new\nline"[..]]).map(|name| (name, ""));
    let names = external.chain(RESERVED_NAMES.map(|name| (name, "internal")));
    let (mut text, mut main, mut count) = (String::from("@one = global i32 1\n"), String::new(), 0);
    for (name, linkage) in names {
        let name = quoted(name);
        let (definition, value) = match kind {
            "function" if linkage.is_empty() => (
                format!("${name} = comdat any\ndefine weak i32 @{name}() comdat {{ ret i32 1 }}"),
                format!("call i32 @{name}()"),
            ),
            "function" => (format!("define internal i32 @{name}() {{ ret i32 1 }}"), format!("call i32 @{name}()")),
            "variable" => (format!("@{name} = {linkage} global i32 1"), format!("load volatile i32, ptr @{name}")),
            _ => (format!("@{name} = {linkage} alias i32, ptr @one"), format!("load volatile i32, ptr @{name}")),
        };
        writeln!(text, "{definition}\n@pointer{count} = global ptr @{name}").unwrap();
        writeln!(main, "%v{count} = {value}\n%s{} = add i32 %s{count}, %v{count}", count + 1).unwrap();
        count += 1;
    }
    format!("{text}define i32 @main() {{\n%s0 = sub i32 0, {count}\n{main}ret i32 %s{count}\n}}\n")
}

#[test]
fn odd_names_reach_the_object_file_unchanged() {
    let scratch = Folder::with(&[]);
    let at = |name: &str| scratch.at(name);
    for kind in ["function", "variable", "alias"] {
        let section = "@placed = global i32 1, section \"odd name, #\\C3\\A9\"\n";
        fs::write(at("names.ll"), module_of_names(kind) + section).unwrap();
        stdout(eggress().arg("compile").arg(at("names.ll")).arg("-o").arg(at("names.s")));
        for assembler in ASSEMBLERS {
            assemble(assembler, &at("names.s"), &at("names.o"));
            let bytes = fs::read(at("names.o")).unwrap();
            let object = object::File::parse(&*bytes).unwrap();
            for name in ODD_NAMES.into_iter().chain([&br"new\nline"[..]]) {
                let defined = object.symbol_by_name_bytes(name).is_some_and(|symbol| !symbol.is_undefined());
                // Clang 19 leaves the escapes in the name, as it does for LLVM's own assembly.
                let escaped = assembler == Tool::Clang && name.iter().any(|byte| br#""\"#.contains(byte));
                assert!(defined || escaped, "{assembler:?} lost the {kind} {}", name.escape_ascii());
            }
            assert_eq!(object.section_by_name("odd name, #é").map(|section| section.size()), Some(4));
            stdout(tool(Tool::Gcc).arg(at("names.o")).arg("-o").arg(at("program")));
            emulate(&at("program"));
        }
    }
}

#[test]
fn a_name_that_no_assembler_takes_is_refused() {
    let scratch = Folder::with(&[]);
    let source = scratch.at("name.ll");
    let modules = [
        ("@.text = global i32 0", "\".text\""),
        ("@.Lx = external global i32\n@p = global ptr @.Lx", "\".Lx\""),
        ("@\"a\\0Ab\" = global i32 0\n@\"a\\5Cnb\" = global i32 0", "both spellings"),
        ("@x = global i32 0, section \"a\\0Ab\"", "the section"),
    ];
    for (module, cause) in modules {
        fs::write(&source, module).unwrap();
        let output = eggress().arg("compile").arg(&source).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{module}");
        assert!(String::from_utf8_lossy(&output.stderr).contains(cause), "{output:?}");
    }
}
