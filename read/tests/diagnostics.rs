//! Bad LLVM IR is refused with its cause, at its place.

mod common;

use eggress_ir::DiagnosticKind::{Invalid, Limit, Unsupported};
use eggress_ir::limits::{INT_BITS, NESTING};
use eggress_ir::{Constant, DiagnosticKind};
use eggress_read::read_llvm;

#[track_caller]
fn refused(kind: DiagnosticKind, marked: &str, words: &str) {
    common::assert_refused(read_llvm, kind, marked, words);
}

#[track_caller]
fn refused_in_function(kind: DiagnosticKind, body: &str, words: &str) {
    refused(kind, &format!("declare i32 @g()\ndefine i32 @f(i32 %x, i1 %c, ptr %p) {{\nentry:\n{body}\n}}"), words);
}

#[test]
fn other_kinds_of_file_are_named_with_the_fix() {
    refused(Invalid, "«#»include <stdio.h>\nint main(void) {}", "-S -emit-llvm");
    refused(Invalid, "/* C */ «int» main(void) { return 0; }", "if it is C or C++");
    let help = |source: &[u8]| read_llvm(source).unwrap_err().help.unwrap();
    assert!(help(b"BC\xc0\xde\x35\x14").contains("llvm-dis"));
    assert!(help(b"\xff\xfe;\0").contains("UTF-8"));
}

#[test]
fn another_target_gets_the_clang_flags() {
    let x86 = "target datalayout = \"e-m:e-p270:32:32\"\ntarget triple = «\"x86_64-pc-linux-gnu\"»";
    refused(Unsupported, x86, "--target=riscv64-linux-gnu -march=rv64gc");
    refused(Unsupported, "target triple = «\"riscv32be-unknown-elf\"»", "riscv32be");
    refused(Unsupported, "target datalayout = «\"E-p:32:32\"»", "data layout");
    refused(Unsupported, "!llvm.module.flags = !{!0}\n!0 = !{i32 1, !\"target-abi\", «!\"lp64e\"»}", "-mabi=lp64d");
    refused(Unsupported, "define void @f(«<vscale x 4 x half>» %v) { ret void }", "scalable vector");
}

#[test]
fn a_cut_file_is_called_truncated() {
    refused(Invalid, "define void @f() {\n  ret void«»\n", "truncated");
    refused(Invalid, "@s = constant [3 x i8] c«\"»ab", "truncated");
    refused(Invalid, "@x = global i32«»", "truncated");
    refused(Invalid, "define void @f() «#0» { ret void }", "truncated");
    refused(Invalid, "define void @f() { ret void, !dbg «!7» }\n!6 = !{}", "truncated");
    refused(Invalid, "@p = global ptr «@q»", "truncated");
}

#[test]
fn ill_formed_ssa_is_pointed_at() {
    for (body, words) in [
        ("ret i32 «%y»", "`%y` is not defined"),
        ("%a = add i32 «%b», 1\n%b = add i32 %x, 1\nret i32 %a", "does not dominate"),
        ("%a = add i32 «%a», 1\nret i32 %a", "does not dominate"),
        ("br i1 %c, label %a, label %b\na: %y = add i32 1, 2\nbr label %b\nb: ret i32 «%y»", "does not dominate"),
        (
            "br label %b\ndead: %y = add i32 1, 2\nbr label %b\nb: %z = phi i32 [«%y», %entry], [0, %dead]\nret i32 %z",
            "dominate",
        ),
        ("«%x» = add i32 1, 2\nret i32 %x", "defined twice"),
        ("br label «%nowhere»", "not defined"),
        ("br label «%entry»", "entry block"),
        ("br label %a\na: br label %a\n«a:» ret i32 0", "defined twice"),
        ("%a = add i32 1, 2\n«next:» ret i32 0", "no terminator"),
        ("ret i32 0\n«ret» i32 1", "after the terminator"),
        (
            "br i1 %c, label %a, label %b\na: br label %b\nb: %y = «phi» i32 [0, %a]\nret i32 %y",
            "no value for `%entry`",
        ),
        ("br label %b\na: ret i32 0\nb: %y = phi i32 [0, %entry], [«1», %a]\nret i32 %y", "does not branch here"),
        ("br label %b\nb: %a = add i32 1, 2\n%y = «phi» i32 [0, %entry]\nret i32 %y", "only phis"),
        ("switch i32 %x, label %b [i32 1, label %b i32 «1», label %b]\nb: ret i32 0", "twice"),
        ("«%s» = store i32 0, ptr %p\nret i32 0", "no value to name"),
        ("«frobnicate» i32 %x\nret i32 0", "not an instruction"),
        ("%a = call i32 @g«(»\nret i32 0", "no matching `)`"),
    ] {
        refused_in_function(Invalid, body, words);
    }
}

#[test]
fn an_invoke_defines_its_result_only_on_its_normal_edge() {
    let head = "declare i32 @g()\ndefine i32 @f() personality ptr @g {\n%r = invoke i32 @g() to label %ok unwind";
    refused(
        Invalid,
        &format!("{head} label %pad\nok: ret i32 %r\npad: landingpad {{ptr, i32}} cleanup\nret i32 «%r» }}"),
        "dominate",
    );
    refused(Invalid, &format!("{head} «label %ok»\nok: ret i32 0 }}"), "landingpad");
    refused(
        Invalid,
        &format!("{head} label %ok\nok: landingpad «{{ptr, i32}}» cleanup\nret i32 0 }}"),
        "unwinding edge",
    );
}

#[test]
fn types_must_match() {
    for (body, words) in [
        ("%a = add i64 «%x», 1\nret i32 0", "type `i32`, but `i64`"),
        ("%a = add i64 «%p», 1\nret i32 0", "type `ptr`, but `i64`"),
        ("%a = fadd i32 «%x», %x\nret i32 0", "a float"),
        ("ret «i64» 0", "result type"),
        ("ret i32 «4294967296»", "not a value of type `i32`"),
        ("%a = fneg float «0.1»\nret i32 0", "not a value of type `float`"),
        ("%a = «zext i32 %x to i8»\nret i32 0", "cannot turn `i32` into `i8`"),
        ("%a = getelementptr {i8, i8}, ptr %p, i32 0, i32 «2»\nret i32 0", "no field"),
        ("%a = call i32 «@llvm.smax.i32»(i32 %x, i1 %c)\nret i32 0", "argument and result types"),
        ("%a = call i64 «@llvm.ctpop.i32»(i32 %x)\nret i32 0", "argument and result types"),
        ("%a = load i32, ptr %p, align «3»\nret i32 0", "power of two"),
    ] {
        refused_in_function(Invalid, body, words);
    }
    refused(Invalid, "@a = global [2 x i8] «[»i8 1]", "1 members, but its type has 2");
    refused(Invalid, "%t = type { «%t» }\n@a = global %t zeroinitializer", "contains itself");
    refused(Invalid, "@a = global i8 0\n«@a» = global i8 0", "defined twice");
}

#[test]
fn what_is_unsupported_is_named() {
    refused(Unsupported, "@a = global «x86_fp80» zeroinitializer", "x86_fp80");
    refused(Unsupported, "define void @f() «mystery» { ret void }", "attribute `mystery`");
    refused(Unsupported, "attributes #0 = { «\"interrupt\"»=\"machine\" }", "interrupt");
    refused(Unsupported, "declare «preserve_mostcc» void @f()", "calling convention `preserve_mostcc`");
    refused(Unsupported, "@a = «addrspace(1)» global i8 0", "address space");
    refused(Unsupported, "@a = global i64 «mul (i64 ptrtoint (ptr @a to i64), i64 2)»", "relocation");
    refused_in_function(Unsupported, "call void «@llvm.eh.sjlj.longjmp»(ptr %p)\nret i32 0", "llvm.eh.sjlj.longjmp");
    refused_in_function(Unsupported, "call i32 @g() [ «\"deopt\"»() ]\nret i32 0", "operand bundle");
    refused_in_function(Unsupported, "call void asm \"\", \"I\"(i32 «5000»)\nret i32 0", "constraint `I`");
}

#[test]
fn limits_are_refused_at_once() {
    let nested = |depth: usize| format!("{}i8{} zeroinitializer", "[1 x ".repeat(depth), "]".repeat(depth));
    read_llvm(format!("@a = global {}", nested(NESTING)).as_bytes()).unwrap();
    refused(Limit, &format!("@a = global {}«[»1 x {}", "[1 x ".repeat(NESTING), nested(100_000)), "nest deeper");
    read_llvm(format!("@a = global i{INT_BITS} -1").as_bytes()).unwrap();
    refused(Limit, &format!("@a = global «i{}» 0", INT_BITS + 1), "wider than the limit");
    refused(Limit, "@a = global «[4611686018427387904 x i64]» zeroinitializer", "larger than the limit");
    refused_in_function(Limit, "%a = load «[1000000 x i8]», ptr %p\nret i32 0", "more scalars");

    let chain = |count: usize, fields: fn(usize) -> String| {
        let types: String =
            (1..=count).map(|level| format!("%t{level} = type {{ {} }}\n", fields(level - 1))).collect();
        read_llvm(format!("%t0 = type {{}}\n{types}@a = global %t{count} zeroinitializer").as_bytes()).unwrap_err()
    };
    assert!(chain(100_000, |inner| format!("%t{inner}")).message.contains("nest deeper"));
    assert!(chain(100, |inner| format!("%t{inner}, %t{inner}")).message.contains("more fields"));
}

#[test]
fn the_deepest_constant_expression_fits_the_stack() {
    let constant = format!("{}i64 1{}", "i64 add (".repeat(NESTING - 1), ", i64 1)".repeat(NESTING - 1));
    let module = read_llvm(format!("@a = global {constant}\ndefine i64 @f() {{ ret {constant} }}").as_bytes()).unwrap();
    assert_eq!(module.globals[0].init, Constant::Bits(NESTING as u64));
}
