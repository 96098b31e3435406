//! `eggress cc` and `eggress c++` in a compiler's place.

mod common;

use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use common::{Folder, emulate, failure, stdout, tool};
use eggress::ir::target::Target;
use eggress::toolchain::Tool;
use object::{Object, ObjectSymbol};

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
    assert_eq!(assembly("--jobs 1", ""), assembly("--eggress-jobs=2", "--jobs 1"));
    let (status, message) = failure(folder.eggress("cc -c main.c").env("EGGRESS_FLAGS", "--no-such"));
    assert!(status == 2 && message.contains("EGGRESS_FLAGS") && message.contains("--no-such"), "{message}");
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
    let folder = Folder::with(&[PROJECT, &[("main.s", "nop\n"), ("root.c.rsp", "root.c")]].concat());
    let source = folder.read("root.c");
    for arguments in [
        "-c root.c -o root.c",
        "-S root.c -o ./root.c",
        "-E root.c -oroot.c",
        "-c root.c --output root.c",
        "main.c root.c -lm --output=root.c",
        "-c root.c -MD -MF root.c",
        "-c root.c -MJ root.c",
        "-c main.c -include root.c -o root.c",
        "main.c -o root.c @root.c.rsp",
        "-c @root.c.rsp -o root.c.rsp",
        "-S main.c main.s",
        "-save-temps main.s main.c",
    ] {
        let (status, message) = failure(&mut folder.eggress(&format!("cc -DSCALE=1 {arguments}")));
        assert!(status == 2 && message.contains("would destroy"), "{arguments}: {message}");
        assert!(folder.read("root.c") == source && folder.read("main.s") == "nop\n", "{arguments}");
    }
    assert!(failure(&mut folder.eggress("compile main.c -- -MD -MF main.c")).1.contains("would destroy"));
    // An option's value is no input, although the second time a file has its name.
    for _ in 0..2 {
        stdout(&mut folder.eggress("cc -DSCALE=1 main.c root.c -lm -u main -o main"));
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

/// A function that shows which back end compiled it: ours keeps its local out of memory even at `-O0`.
const TELLTALE: &str = "int telltale(void) { int local = 42; return local; }\n";

fn is_ours(folder: &Folder, object: &str) -> bool {
    let bytes = fs::read(folder.at(object)).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let is_telltale = |symbol: &object::Symbol| symbol.name().unwrap().contains("telltale");
    file.symbols().find(is_telltale).unwrap().size() <= 8
}

#[test]
fn every_kind_of_source_comes_to_our_back_end() {
    let module = format!("export module m;\nexport {TELLTALE}");
    let folder = Folder::with(&[("a.c", TELLTALE), ("a.i", TELLTALE), ("a.cpp", TELLTALE), ("a.cppm", &module)]);
    stdout(&mut folder.eggress("cc -fomit-frame-pointer -c -emit-llvm a.c"));
    stdout(&mut folder.eggress("cc -fomit-frame-pointer -S -emit-llvm a.c"));
    stdout(&mut folder.eggress("c++ -std=c++20 --precompile a.cppm -o m.pcm"));
    for arguments in [
        "a.i",
        "a.cpp",
        "a.ll",
        "a.bc",
        "-std=c++20 a.cppm",
        "-std=c++20 m.pcm",
        "-x c -",
        "-x objective-c a.c",
        "a.c -flto",
        "a.c -flto=thin -ffat-lto-objects -Werror",
        "a.c -fno-integrated-as",
        "a.c -save-temps",
        "a.c -I -E",
    ] {
        let mut command = folder.eggress(&format!("cc -fomit-frame-pointer -c -o out.o {arguments}"));
        stdout(command.stdin(fs::File::open(folder.at("a.c")).unwrap()));
        assert!(is_ours(&folder, "out.o"), "{arguments}");
        fs::remove_file(folder.at("out.o")).unwrap();
    }
    stdout(tool(Tool::Clang).args(["-fomit-frame-pointer", "-c", "a.c"]).current_dir(folder.at("")));
    assert!(!is_ours(&folder, "a.o"));
}

#[test]
fn the_linker_gets_no_bitcode() {
    let folder = Folder::with(&[("a.c", "int main(void) {}")]);
    stdout(&mut folder.eggress("cc -c -emit-llvm a.c -o a.o"));
    stdout(Command::new("riscv64-linux-gnu-ar").args(["rc", "liba.a", "a.o"]).current_dir(folder.at("")));
    for input in ["a.o", "liba.a", "-L. -la"] {
        let (status, message) = failure(&mut folder.eggress(&format!("cc -fuse-ld=lld {input}")));
        assert!(status == 1 && message.contains("holds LLVM bitcode"), "{input}: {message}");
    }
}

#[test]
fn the_files_and_the_messages_are_those_of_clang() {
    let sources = [("a.c", "int main(void) {}"), ("b.S", "#define N nop\nN\n"), ("c.h", ""), ("bad.c", "?")];
    for arguments in [
        "-c a.c b.S",
        "-S a.c b.S",
        "-c bad.c a.c",
        "bad.c a.c",
        "a.c -rpath /opt/lib --include stdio.h --output program",
        "-c a.c --coverage -ftime-trace -fstack-usage -MD -o other.o",
        "-c a.c -g -gsplit-dwarf -mno-relax --serialize-diagnostics a.dia -Wp,-MMD,a.deps",
        "a.c -save-temps",
        "-c a.c c.h -MJ a.json",
        "-c a.c -lm",
        "-c a.c -Wa,--no-such",
        "-c absent.c a.c",
        "-M a.c",
        "-fsyntax-only a.c -MJ a.json",
        "-### a.c -o -",
        "--version",
        "-print-libgcc-file-name",
        "",
    ] {
        let outcome = |mut command: Command| {
            let folder = Folder::with(&sources);
            let output = command.args(arguments.split_whitespace()).current_dir(folder.at("")).output().unwrap();
            let messages = if arguments.contains("###") { &[][..] } else { &output.stderr };
            let [printed, messages] = [&output.stdout[..], messages].map(|text| text.escape_ascii().to_string());
            (output.status.code(), printed, messages, folder.names())
        };
        let mut ours = common::eggress();
        ours.arg("cc");
        assert_eq!(outcome(ours), outcome(tool(Tool::Clang)), "{arguments}");
    }
}

#[test]
fn a_compilation_database_describes_the_command() {
    let folder = Folder::with(PROJECT);
    stdout(&mut folder.eggress("cc -c main.c -DA=1 -MJmain.json"));
    let entry: serde_json::Value =
        serde_json::from_str(folder.read("main.json").trim_end_matches([',', '\n'])).unwrap();
    assert!(entry["file"] == "main.c" && entry["output"] == "main.o", "{entry}");
    assert!(entry.to_string().contains("A=1") && !entry.to_string().contains("driver-only"), "{entry}");
}

#[test]
fn verbose_output_shows_the_link() {
    let output = Folder::with(PROJECT).eggress("cc -v -DSCALE=1 main.c root.c -lm").output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && messages.contains("clang version") && messages.contains(" -lm "), "{messages}");
}

#[test]
fn two_builds_are_the_same() {
    let folder = Folder::with(&[("a.c", "static volatile int x; int main(void) { return x; }")]);
    for flags in ["-c", "-c -g", "-g", "-c -fno-integrated-as"] {
        let build = || {
            stdout(&mut folder.eggress(&format!("cc {flags} a.c -o out")));
            fs::read(folder.at("out")).unwrap()
        };
        assert!(build() == build(), "{flags}");
    }
}

#[test]
fn words_may_be_of_any_number_and_hold_any_bytes() {
    // More than the system lets one command have, for the front end and for the linker.
    let many: String = (0..12_000).map(|n| format!("-DM{n}={n}{0} -L/absent/{0}\n", "0".repeat(200))).collect();
    let source = "#include <stdio.h>\nint main(void) { puts(TEXT); }";
    let folder = Folder::with(&[("many", &many), ("outer", r#"@many '-DTEXT="a $b # \\"c\\""' --eggress-regs=8"#)]);
    let name = std::ffi::OsStr::from_bytes(b"a \"$\n\xff.c");
    fs::write(folder.at("").join(name), source).unwrap();
    stdout(folder.eggress("cc @outer").arg(name));
    assert_eq!(emulate(&folder.at("a.out")), "a $b # \"c\"\n");
    fs::write(folder.at("many"), "@outer").unwrap();
    assert!(failure(&mut folder.eggress("cc @outer")).1.contains("includes itself"));
}

#[test]
fn the_assembler_gets_its_options() {
    let source = r#"__asm__(".include \"body.inc\"");"#;
    let folder = Folder::with(&[("a.c", source), ("a.o", "kept")]);
    fs::create_dir(folder.at("more")).unwrap();
    fs::write(folder.at("more/body.inc"), ".warning \"careful\"\n").unwrap();
    let (status, message) = failure(&mut folder.eggress("cc -c a.c -Wa,-Imore,--fatal-warnings"));
    assert!(status == 1 && message.contains("careful") && folder.read("a.o") == "kept", "{message}");
    stdout(&mut folder.eggress("cc -c a.c -I more"));
    stdout(&mut folder.eggress("cc -c a.c -fno-integrated-as -Wa,-Imore,-al=listing"));
    assert!(folder.read("listing").contains("body.inc"));
}

#[test]
fn what_only_llvms_back_end_could_do_is_refused_by_name() {
    let folder = Folder::with(&[("a.c", TELLTALE)]);
    for (flags, name) in [
        ("-femulated-tls", "-femulated-tls"),
        ("-mtls-dialect=desc", "-mtls-dialect=desc"),
        ("-fno-zero-initialized-in-bss", "-fno-zero-initialized-in-bss"),
        ("-fstack-size-section", "-fstack-size-section"),
        ("-fsjlj-exceptions", "-exception-model=sjlj"),
        ("-fembed-bitcode", "-fembed-bitcode"),
        ("-Xclang -fbasic-block-sections=all", "-fbasic-block-sections=all"),
        ("-mllvm -riscv-no-aliases", "-mllvm -riscv-no-aliases"),
    ] {
        for command in ["cc -c a.c", "compile a.c --"] {
            let (status, message) = failure(&mut folder.eggress(&format!("{command} {flags}")));
            assert!(status == 1 && message.contains(name) && folder.names() == ["a.c"], "{flags}: {message}");
        }
    }
    stdout(&mut folder.eggress("cc -c a.c -O2 -mllvm -inline-threshold=9 -faddrsig -falign-loops=32 -fno-pic"));
}

#[test]
fn nothing_is_left_behind_even_by_an_interrupt() {
    let (folder, temporary) = (Folder::with(PROJECT), Folder::with(&[]));
    stdout(folder.eggress("cc -DSCALE=1 main.c root.c -lm").env("TMPDIR", temporary.at("")));
    failure(folder.eggress("cc main.c root.c").env("TMPDIR", temporary.at("")));
    assert!(temporary.names().is_empty());

    // The front end waits for its input, once `-v` has shown that it runs.
    let mut command = folder.eggress("cc -v -x c -");
    let mut child =
        command.env("TMPDIR", temporary.at("")).stdin(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut messages = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(messages.any(|line| line.contains("End of search list")) && !temporary.names().is_empty());
    let input = child.stdin.take();
    stdout(Command::new("sh").args(["-c", &format!("kill -TERM {}", child.id())]));
    assert_eq!(child.wait().unwrap().signal(), Some(15));
    // The pipe ends only when the front end is gone too.
    messages.for_each(drop);
    drop(input);
    assert!(temporary.names().is_empty());
}

#[test]
fn stack_usage_has_a_line_for_each_function() {
    let source = "void use(char *);\nvoid leaf(void) {}\n\
        void fixed(void) { char a[1000]; use(a); }\nvoid varying(int n) { char a[n]; use(a); }";
    let folder = Folder::with(&[("a.c", source)]);
    stdout(&mut folder.eggress("cc -O2 -c a.c -fstack-usage -o out.o"));
    let usage = folder.read("out.su");
    let rows: Vec<Vec<&str>> = usage.lines().map(|line| line.split('\t').collect()).collect();
    assert_eq!(rows[..2], [["a.c:leaf", "0", "static"], ["a.c:fixed", "1008", "static"]]);
    assert_eq!([rows[2][0], rows[2][2]], ["a.c:varying", "dynamic"]);
}

#[test]
fn a_bare_metal_program_gets_picolibc_if_clang_has_no_library() {
    let folder = Folder::with(PROJECT);
    let target = "--target=riscv64-unknown-elf -march=rv64gc -mabi=lp64d";
    stdout(&mut folder.eggress(&format!("cc {target} -Werror -DSCALE=2 main.c root.c -lm -o program")));
    assert_eq!(emulate(&folder.at("program")), "6\n");
    fs::write(folder.at("main.S"), "#include <picolibc.h>\n.globl main\nmain: li a0, 0\nret\n").unwrap();
    stdout(&mut folder.eggress("cc --target=riscv32-unknown-elf -march=rv32imc main.S"));
    assert_eq!(common::emulate_on(Target::linux("rv32imc".parse().unwrap()), &folder.at("a.out")), "");
}

#[test]
fn flags_that_leave_no_trace_in_the_ir_change_the_assembly() {
    let source = "int data[9] = {1}; void use(int *); __attribute__((constructor)) void first(void) { use(data); }";
    let ir = "@data = dso_local global i32 1\ndefine ptr @address() {\n  ret ptr @data\n}\n";
    let folder = Folder::with(&[("a.c", source), ("a.ll", ir)]);
    for (arguments, mark) in [
        ("cc -S -o - a.c -ffunction-sections", ".text.first"),
        ("cc -S -o - a.c -fdata-sections", ".data.data"),
        ("cc -S -o - a.c -fno-use-init-array", ".ctors"),
        ("cc -S -o - a.c --eggress-function-sections", ".text.first"),
        ("cc -S -o - a.ll -march=rv64gc_zbb", "zbb"),
        ("compile a.c -- -ffunction-sections", ".text.first"),
        ("compile a.c --data-sections", ".data.data"),
    ] {
        let (without, _) = arguments.rsplit_once(' ').unwrap();
        let has_mark = |arguments| stdout(&mut folder.eggress(arguments)).contains(mark);
        assert!(has_mark(arguments) && !has_mark(without), "{arguments}");
    }
}

#[test]
fn the_assembler_knows_the_extensions_of_a_profile_or_a_processor() {
    let folder = Folder::with(&[("a.c", r#"long f(long x) { __asm__("clz %0, %0" : "+r"(x)); return x; }"#)]);
    for flags in ["-march=rva22u64", "-mcpu=sifive-p670", "-march=rv64gc_zbb -fno-integrated-as"] {
        stdout(&mut folder.eggress(&format!("cc -c a.c {flags}")));
    }
    assert!(failure(&mut folder.eggress("cc -c a.c")).1.contains("Zbb"));
}

#[test]
fn the_back_ends_warnings_obey_clangs_flags() {
    let source = "__attribute__((warning(\"slow\"))) void use(char *);\nvoid f(void) { char a[900]; use(a); }";
    let folder = Folder::with(&[("a.c", source)]);
    for flags in [
        "",
        "-w -Werror",
        "-Werror -Wno-attribute-warning",
        "-Wno-attribute-warning -Wattribute-warning",
        "-Werror=attribute-warning -Wframe-larger-than=100",
        "-Werror -Wno-error=attribute-warning",
        "-Wframe-larger-than=100 -Wno-frame-larger-than",
        "-Wframe-larger-than=100 -Werror=frame-larger-than=",
        "-Wframe-larger-than=2000 -Wno-everything",
    ] {
        // Whether it succeeds, and the level and the flag of each message.
        let outcome = |mut command: Command| {
            let output = command.args(["-c", "a.c"]).args(flags.split_whitespace()).output().unwrap();
            let messages = String::from_utf8_lossy(&output.stderr).into_owned();
            let kind = |line: &str| Some((line.contains(" error: "), line.split_once(" [-W")?.1.to_owned()));
            (output.status.success(), messages.lines().filter_map(kind).collect::<Vec<_>>())
        };
        let mut clang = tool(Tool::Clang);
        clang.current_dir(folder.at(""));
        assert_eq!(outcome(folder.eggress("cc")), outcome(clang), "{flags}");
    }
}
