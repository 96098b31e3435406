//! What a program asks for its own safety is in the code.

mod common;

use common::{Folder, failure, stdout, tool};
use eggress::toolchain::Tool;

fn assembly(source: &str, flags: &str) -> String {
    stdout(&mut Folder::with(&[("a.c", source)]).eggress(&format!("cc -O2 -S a.c -o - {flags}")))
}

/// The functions that can report a smashed stack.
fn guarded(assembly: &str) -> Vec<&str> {
    let (mut current, mut names) = ("", Vec::new());
    for line in assembly.lines() {
        match line.split_once(':') {
            Some((label, _)) if label.starts_with("with_") => current = label,
            _ if line.contains("__stack_chk_fail") && line.contains("call") => names.push(current),
            _ => {}
        }
    }
    names.dedup();
    names
}

#[test]
fn the_same_functions_have_a_canary_as_with_llvm() {
    let source = "void use(void *); struct inner { int n; short a[2]; }; struct text { int n; char a[16]; };
        int with_nothing(int x) { return x + 1; }
        void with_scalar(void) { int x; use(&x); }
        int with_private_scalar(int x) { volatile int y = x; return y; }
        void with_short_text(void) { char a[4]; use(a); }
        void with_long_text(void) { char a[8]; use(a); }
        void with_numbers(void) { int a[16]; use(a); }
        void with_nested_numbers(void) { struct inner s; use(&s); }
        void with_nested_text(void) { struct text s; use(&s); }
        void with_alloca(int n) { use(__builtin_alloca(n)); }
        __attribute__((no_stack_protector)) void with_waiver(void) { char a[64]; use(a); }";
    let folder = Folder::with(&[("a.c", source)]);
    for flag in ["-fstack-protector", "-fstack-protector-strong", "-fstack-protector-all"] {
        let theirs = stdout(tool(Tool::Clang).args(["-O2", "-S", "-o", "-", flag]).arg(folder.at("a.c")));
        assert!(guarded(&theirs).contains(&"with_long_text"));
        assert_eq!(guarded(&assembly(source, flag)), guarded(&theirs), "{flag}");
    }
}

#[test]
fn a_forbidden_call_fails_only_if_it_is_left() {
    let source = "__attribute__((error(\"too long\"))) void stop(void); void f(int n) { if (LIMIT > 8) stop(); }";
    assert!(!assembly(source, "-DLIMIT=8").contains("stop"));
    let folder = Folder::with(&[("a.c", source)]);
    let (status, message) = failure(&mut folder.eggress("cc -O2 -c a.c -DLIMIT=n"));
    assert!(status == 1 && message.contains("too long"), "{message}");
    assert_eq!(folder.names(), ["a.c"]);
}

#[test]
fn a_trap_calls_the_function_that_is_named() {
    let source = "void f(int n) { if (n) __builtin_trap(); }";
    assert!(assembly(source, "").contains("unimp"));
    assert!(assembly(source, "-ftrap-function=halt").contains("halt"));
}

#[test]
fn a_switch_can_do_without_an_indirect_jump() {
    let cases: String = (0..12).map(|n| format!("case {n}: {{ void g{n}(void); g{n}(); break; }}")).collect();
    let source = format!("int f(int n) {{ switch (n) {{ {cases} }} return 0; }}");
    assert!(assembly(&source, "").contains("\tjr\t"));
    assert!(!assembly(&source, "-fno-jump-tables").contains("\tjr\t"));
}
