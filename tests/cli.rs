//! `eggress compile` and `eggress opt`, as a user runs them.

mod common;

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use common::{Folder, failure, stdout};

const ANSWER: &str = "define i32 @answer() {\n  ret i32 42\n}\n";

/// Thirty values that are live across a call.
fn pressure() -> String {
    let loads: String = (0..30).map(|i| format!("%v{i}: i64 = load %p volatile\n")).collect();
    let stores: String = (0..30).map(|i| format!("store %p volatile, %v{i}\n")).collect();
    format!("func @crowded(%p: ptr) {{\n{loads}call @other()\n{stores}return\n}}\n")
}

#[test]
fn an_unoptimised_local_needs_no_frame() {
    let folder = Folder::with(&[("y.c", "int f(void) { int y = 42; return y; }")]);
    let assembly = stdout(&mut folder.eggress("compile y.c -- -O0 -fomit-frame-pointer"));
    let code = assembly.lines().filter(|line| line.starts_with('\t') && !line.starts_with("\t."));
    assert_eq!(code.flat_map(str::split_whitespace).collect::<Vec<_>>(), ["li", "a0,", "42", "ret"]);
}

#[test]
fn standard_input_is_told_apart_by_its_content() {
    let eir = "// comment\ndeclare hidden @g\nfunc @answer() -> i32 { return 42 }";
    let written = stdout(&mut Folder::with(&[("a.eir", eir)]).eggress("opt a.eir"));
    let with_triple = format!("target triple = \"riscv32-unknown-elf\"\n{ANSWER}");
    let with_note = format!("note source \"a.c\"\n{eir}");
    for text in [&format!("declare void @g()\n{ANSWER}"), eir, &written, &with_triple, &with_note] {
        let folder = Folder::with(&[("input", text)]);
        let input = fs::File::open(folder.at("input")).unwrap();
        assert!(stdout(folder.eggress("compile - -o -").stdin(input)).contains("answer:"));
    }
}

#[test]
fn bad_input_is_shown_in_place_and_leaves_the_output() {
    let folder = Folder::with(&[("bad.ll", "define i32 @f() {\r\n  ret i32 %nowhere\r\n}\r\n"), ("out.s", "kept")]);
    let (status, message) = failure(&mut folder.eggress("compile bad.ll -o out.s"));
    assert_eq!((status, folder.read("out.s").as_str()), (1, "kept"));
    assert!(message.contains("bad.ll:2:11") && message.contains("ret i32 %nowhere"), "{message}");
    assert!(!message.contains('\x1b'));
    assert_eq!(fs::read_dir(folder.at("")).unwrap().count(), 2);
}

#[test]
fn a_fault_on_a_huge_line_is_shown_in_brief() {
    let text = format!("global @g: [1000001 x i8] = {{{}é{}}}", "1, ".repeat(500_000), ", 1".repeat(500_000));
    let (status, message) = failure(&mut Folder::with(&[("wide.eir", &text)]).eggress("compile wide.eir"));
    assert!(status == 1 && message.contains("wide.eir:1:1500030") && message.len() < 1000, "{message}");
}

#[test]
fn wrong_usage_is_status_two() {
    let folder = Folder::with(&[("a.ll", ANSWER)]);
    for arguments in [
        "compile",
        "compile a.ll --allocator best",
        "compile a.ll --jobs 0",
        "compile a.ll --regs sp",
        "compile a.ll --weights copy=3",
        "compile a.ll --emit asm --stop-after select",
        "compile a.ll --function absent",
        "compile a.ll -o ./a.ll",
        "compile a.ll --report a.ll",
        "compile a.ll -o a.s --report ./a.s",
        "compile a.ll -- -ffunction-sections",
    ] {
        assert_eq!(failure(&mut folder.eggress(arguments)).0, 2, "{arguments}");
    }
    assert_eq!(folder.read("a.ll"), ANSWER);
}

#[test]
fn refusals_name_their_cause() {
    let wrong = "machine @f after(alloc) {\n%x:a1 = li 1\nret %x:a0 fixed(a0)\n}";
    let wide = "func @f(%a: f64, %b: f64, %c: f64) -> f64 {\n%d = fma %a, %b, %c\nreturn %d\n}";
    let folder = Folder::with(&[("a.ll", ANSWER), ("wrong.eir", wrong), ("wide.eir", wide), ("a.c", "")]);
    for (arguments, cause) in [
        ("compile absent.ll", "cannot read absent.ll"),
        ("compile a.ll -o absent/a.s", "cannot write absent/a.s"),
        ("opt a.ll --passes select", "needs `abi`, `callconv`, `legalize` first"),
        ("compile wrong.eir", "the input's allocation is wrong"),
        ("compile wide.eir --regs float=1", "needs 3 float registers"),
        ("compile a.c", "apt-get install clang"),
    ] {
        let (status, message) = failure(folder.eggress(arguments).env("PATH", "").env_remove("EGGRESS_CLANG"));
        assert!(status == 1 && message.contains(cause), "{arguments}: {status}: {message}");
    }
}

#[test]
fn output_keeps_links_permissions_and_devices() {
    let folder = Folder::with(&[("a.ll", ANSWER), ("real.s", "old")]);
    fs::set_permissions(folder.at("real.s"), fs::Permissions::from_mode(0o640)).unwrap();
    symlink("real.s", folder.at("link.s")).unwrap();
    stdout(&mut folder.eggress("compile a.ll -o link.s --report /dev/null"));
    assert!(folder.at("link.s").is_symlink() && folder.read("real.s").contains("answer:"));
    assert_eq!(fs::metadata(folder.at("real.s")).unwrap().permissions().mode() & 0o777, 0o640);
    assert!(!fs::metadata("/dev/null").unwrap().is_file());
}

#[test]
fn output_goes_through_a_dangling_link() {
    let folder = Folder::with(&[("a.ll", ANSWER)]);
    fs::create_dir(folder.at("far")).unwrap();
    for (target, link) in [("far/second.s", "first.s"), ("real.s", "far/second.s"), ("loop.s", "loop.s")] {
        symlink(target, folder.at(link)).unwrap();
    }
    stdout(&mut folder.eggress("compile a.ll -o first.s"));
    assert!(folder.at("first.s").is_symlink() && folder.read("far/real.s").contains("answer:"));
    assert!(failure(&mut folder.eggress("compile a.ll -o loop.s")).0 == 1 && folder.at("loop.s").is_symlink());
}

#[test]
fn a_report_that_fails_leaves_the_output_as_it_was() {
    let folder = Folder::with(&[("a.ll", ANSWER), ("old.s", "kept")]);
    for report in ["/dev/full", "absent/a.json", "absent/", "absent/.", ".", "a.ll/a.json", &"long".repeat(100)] {
        for output in ["old.s", "new.s"] {
            let (status, message) =
                failure(&mut folder.eggress(&format!("compile a.ll -o {output} --report {report}")));
            assert!(status == 1 && message.contains("cannot write"), "{report}: {message}");
            assert!(folder.names() == ["a.ll", "old.s"] && folder.read("old.s") == "kept", "{report}");
        }
    }
}

#[test]
fn bitcode_compiles_as_its_source_does() {
    let folder = Folder::with(&[("a.c", "int twice(int x) { return 2 * x; }")]);
    stdout(&mut folder.eggress("cc -O2 -c -emit-llvm a.c"));
    let assembly = stdout(&mut folder.eggress("compile a.c"));
    assert_eq!(stdout(&mut folder.eggress("compile a.bc")), assembly);
    assert_eq!(stdout(folder.eggress("compile -").stdin(fs::File::open(folder.at("a.bc")).unwrap())), assembly);
}

#[test]
fn files_that_clang_writes_on_the_side_are_named_after_the_source() {
    let folder = Folder::with(&[("a.c", "int f(void) { return 1; }")]);
    stdout(&mut folder.eggress("compile a.c -- -ftest-coverage -ftime-trace -fstack-usage -MD"));
    assert_eq!(folder.names(), ["a.c", "a.d", "a.gcno", "a.json", "a.su"]);
}

#[test]
fn the_target_options_serve_input_that_names_none() {
    let plain = "func @answer() -> i32 { return 42 }";
    let folder = Folder::with(&[("a.eir", plain), ("named.eir", &format!("target rv64imac lp64\n{plain}"))]);
    for (arguments, line) in [
        ("a.eir --march rv32imac", "target rv32imac ilp32"),
        ("a.eir --mabi ilp32f", "target rv32gc ilp32f"),
        ("named.eir --mabi lp64", "target rv64imac lp64"),
    ] {
        let text = stdout(&mut folder.eggress(&format!("opt {arguments}")));
        assert!(text.contains(line), "{arguments}: {text}");
    }
    for (arguments, expected, cause) in [
        ("a.eir --march rv32imac --mabi lp64", 2, "`lp64` is not for `rv32imac`"),
        ("a.eir --march x86", 2, "not an ISA string"),
        ("named.eir --march rv64gc", 1, "is for `rv64imac`"),
    ] {
        let (status, message) = failure(&mut folder.eggress(&format!("opt {arguments}")));
        assert!(status == expected && message.contains(cause), "{arguments}: {message}");
    }
}

#[test]
fn the_report_describes_each_function_in_order() {
    let slot = "func @small() -> i64 {\n$s = slot i64\nstore $s, 1: i64\n%x: i64 = load $s\nreturn %x\n}\n";
    let folder = Folder::with(&[("a.eir", &format!("{slot}{}", pressure()))]);
    let report = |options: &str| -> serde_json::Value {
        serde_json::from_str(&stdout(&mut folder.eggress(&format!("compile a.eir -o a.s --report - {options}"))))
            .unwrap()
    };
    let (ilp, greedy) = (report(""), report("--allocator greedy --disable promote,algebra"));
    let (small, crowded) = (&ilp["functions"][0], &ilp["functions"][1]);
    assert!(small["name"] == "small" && small["slots"] == 1 && small["slots_promoted"] == 1, "{small}");
    assert!(crowded["status"] == "optimal" && crowded["bound"] == crowded["objective"], "{crowded}");
    // Each value that crosses the call is in a slot or a saved register, as is the return address.
    assert!(crowded["spills"].as_u64().unwrap() + crowded["saved"].as_u64().unwrap() >= 32, "{crowded}");
    assert!(greedy["functions"][0]["slots_promoted"] == 0 && greedy["functions"][1]["status"] == "greedy", "{greedy}");
}

#[test]
fn the_output_is_the_same_for_any_number_of_jobs() {
    let folder = Folder::with(&[("demo.c", include_str!("../examples/demo.c"))]);
    let compile = |jobs| stdout(&mut folder.eggress(&format!("compile demo.c --jobs {jobs}")));
    assert!(compile(1) == compile(4));
}

#[test]
fn only_the_named_registers_are_allocated() {
    let folder = Folder::with(&[("a.eir", &pressure())]);
    let allocated = stdout(&mut folder.eggress("compile a.eir --regs a0,s4,t3 --stop-after alloc"));
    let mut used = allocated.split([' ', ',', '\n']).filter_map(|word| word.strip_prefix('%')?.split(':').nth(1));
    assert!(used.clone().count() > 60 && used.all(|reg| ["a0", "s4", "t3"].contains(&reg)), "{allocated}");
}

#[test]
fn a_local_callee_spares_its_callers_registers() {
    let module = "func internal @next(%n: i64) -> i64 {\n%m = add %n, 1\nreturn %m\n}
        func @f(%a: i64, %b: i64) -> i64 {\n%c = call @next(%a) -> i64\n%d = mul %b, %c\nreturn %d\n}";
    let folder = Folder::with(&[("a.eir", module), ("open.eir", &module.replace("internal", ""))]);
    let saves = |arguments| stdout(&mut folder.eggress(arguments)).matches("\tsd\t").count();
    assert_eq!(["compile a.eir", "compile a.eir --disable clobbers", "compile open.eir"].map(saves), [1, 2, 2]);

    // The callee is edited after allocation, to write a register that its caller relies on.
    let allocated = stdout(&mut folder.eggress("compile a.eir --stop-after alloc"));
    let edited = allocated.replacen("values(2)", "values(3)", 1).replacen("  ret ", "  %2:a1 = li 0\n  ret ", 1);
    fs::write(folder.at("edited.eir"), edited).unwrap();
    let (status, message) = failure(&mut folder.eggress("compile edited.eir"));
    assert!(status == 1 && message.contains("a call to @next does not list a1"), "{status}: {message}");
}

#[test]
fn a_pass_that_has_run_changes_nothing() {
    let folder = Folder::with(&[("a.eir", &pressure())]);
    for pass in eggress::ir::Pass::ALL {
        stdout(&mut folder.eggress(&format!("compile a.eir --stop-after {pass} -o once.eir")));
        assert_eq!(
            stdout(&mut folder.eggress(&format!("opt once.eir --passes {pass},{pass}"))),
            folder.read("once.eir")
        );
    }
}

#[test]
fn a_rule_from_a_file_is_used_only_if_it_is_sound() {
    let sum = "func @f(%a: i64, %b: i64) -> i64 {\n%x = or %a, %b\n%y = and %a, %b\n%z = add %x, %y\nreturn %z\n}";
    let rule = |result: &str| format!("mine: (add (or ?a ?b) (and ?a ?b)) => ({result} ?a ?b)\n");
    let folder = Folder::with(&[("a.eir", sum), ("sound.rules", &rule("add")), ("wrong.rules", &rule("xor"))]);
    assert!(!stdout(&mut folder.eggress("opt a.eir --passes optimize --rules sound.rules")).contains(" or "));
    let (status, message) = failure(&mut folder.eggress("compile a.eir --rules wrong.rules"));
    assert!(status == 1 && message.contains("wrong.rules") && message.contains("mine"), "{message}");
}

#[test]
fn the_inner_workings_can_be_shown() {
    let folder = Folder::with(&[("a.eir", &pressure()), ("a.ll", ANSWER)]);
    assert!(stdout(&mut folder.eggress("compile a.ll --emit dot")).starts_with("digraph"));
    stdout(&mut folder.eggress("compile a.eir --emit lp -o models"));
    assert!(folder.read("models/0-crowded.placement.int.lp").to_lowercase().contains("subject to"));
    let tables = folder.eggress("compile a.eir --stats --summary").output().unwrap().stderr;
    let tables = String::from_utf8(tables).unwrap();
    assert!(["crowded", "optimal", "fired", "legalize"].iter().all(|word| tables.contains(word)), "{tables}");
    assert!(stdout(&mut folder.eggress("completions bash")).contains("--stop-after"));
}

#[test]
fn the_command_reference_names_every_option() {
    let reference = common::files("docs").iter().filter_map(|page| fs::read_to_string(page).ok()).collect::<String>();
    for command in ["compile", "opt", "check abi"] {
        let help = stdout(common::eggress().args(command.split(' ')).arg("-h"));
        let options = help.split([' ', '\n', ']', ',']).filter(|word| word.starts_with("--") && *word != "--help");
        options.for_each(|option| assert!(reference.contains(option), "{command} {option}"));
    }
}
