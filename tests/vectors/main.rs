//! The vector extension. Programs are compared with clang's builds under QEMU, with junk in each agnostic element.

#[path = "../common/mod.rs"]
mod common;
mod execution;
mod faults;
mod lowering;
mod outputs;
mod random;

use std::path::Path;

use common::{Folder, failure, path, stdout, tool};
use eggress::ir::rvv::{Row, Rvv};
use eggress::toolchain::Tool;

const TARGET: [&str; 3] = ["--target=riscv64-linux-gnu", "-march=rv64gcv", "-w"];

fn clang() -> std::process::Command {
    let mut clang = tool(Tool::Clang);
    clang.args(TARGET);
    clang
}

fn translate(source: &Path, flags: &[&str], folder: &Folder, name: &str) {
    stdout(clang().args(["-S", "-emit-llvm"]).args(flags).arg(source).arg("-o").arg(folder.at(name)));
}

/// What the program of these files prints, at three lengths of a register.
fn outputs(folder: &Folder, files: &[&str]) -> [String; 3] {
    let program = folder.at("program");
    stdout(
        clang()
            .args(["-O1", "-static", "-fuse-ld=lld", "-o"])
            .arg(&program)
            .args(files.iter().map(|file| folder.at(file))),
    );
    let can_truncate = !stdout(tool(Tool::Qemu).arg("--version")).contains("version 7.");
    [128, 256, 1024].map(|bits| {
        let processor = format!("rv64,v=true,vext_spec=v1.0,vlen={bits},rvv_ta_all_1s=true,rvv_ma_all_1s=true");
        stdout(tool(Tool::Qemu).args(["-cpu", &processor]).arg(&program).args(can_truncate.then_some("truncate")))
    })
}

/// Compiles `a.ll` under each set of options, and compares what it prints with clang's build. The last stays in `a.s`.
fn compare(folder: &Folder, settings: &[&str]) {
    let expected = outputs(folder, &["a.ll"]);
    assert!(expected.iter().all(|output| !output.is_empty()));
    for options in settings {
        stdout(&mut folder.eggress(&format!("compile a.ll -o a.s {options}")));
        assert_eq!(outputs(folder, &["a.s"]), expected, "with `{options}`");
    }
}

#[test]
fn each_intrinsic_does_what_it_does_under_clang() {
    let folder = Folder::with(&[]);
    translate(&path("tests/vectors/intrinsics.cpp"), &["-O1", "-std=c++20"], &folder, "a.ll");
    compare(&folder, &["--effort fast", "--effort fast --disable erratum"]);
    let assembly = folder.read("a.s");
    let is_pseudo =
        |row: &Row| row.is_added() || !row.name().starts_with('v') || matches!(row.name(), "vsetvl" | "vlenb");
    let is_written = |row: &Row| {
        [8, 32].iter().any(|&bits| {
            assembly.contains(&format!("\t{}", Rvv { index_bits: bits as u8, ..Rvv::new(*row, bits, 8) }.mnemonic()))
        })
    };
    let missing: Vec<_> = Row::all().filter(|row| !is_pseudo(row) && !is_written(row)).map(Row::name).collect();
    assert!(missing.is_empty(), "no intrinsic reached {missing:?}");
}

#[test]
fn vectorised_loops_do_what_they_do_under_clang() {
    for flags in [&["-O2"][..], &["-O3", "-mllvm", "-riscv-v-register-bit-width-lmul=8"]] {
        let folder = Folder::with(&[]);
        translate(&path("tests/vectors/loops.c"), flags, &folder, "a.ll");
        assert!(folder.read("a.ll").contains("vscale"));
        compare(&folder, &["", "--effort fast"]);
    }
}

#[test]
fn either_compiler_can_call_the_other() {
    let (folder, source) = (Folder::with(&[]), path("tests/vectors/convention.c"));

    ["CALLER", "CALLEE"]
        .iter()
        .for_each(|half| translate(&source, &[&format!("-D{half}")], &folder, &format!("{half}.ll")));
    let expected = outputs(&folder, &["CALLER.ll", "CALLEE.ll"]);
    for level in ["-O0", "-O2"] {
        for half in ["CALLER", "CALLEE"] {
            translate(&source, &[level, &format!("-D{half}")], &folder, "ours.ll");
            stdout(&mut folder.eggress(&format!("compile ours.ll -o {half}.s")));
            assert!(folder.read(&format!("{half}.s")).contains(".variant_cc\tmany"));
        }
        for files in [["CALLER.s", "CALLEE.ll"], ["CALLER.ll", "CALLEE.s"], ["CALLER.s", "CALLEE.s"]] {
            assert_eq!(outputs(&folder, &files), expected, "{files:?} at {level}");
        }
    }
}

#[test]
fn random_programs_dense_in_ties_do_what_they_do_under_clang() {
    let folder = Folder::with(&[("a.c", &random::program(0..30))]);
    translate(&folder.at("a.c"), &["-O2"], &folder, "a.ll");
    compare(&folder, &["--allocator greedy", "--regs v0,v8-v31", ""]);
    assert!(folder.read("a.s").contains("vs8r.v"));
}

#[test]
fn a_compile_resumes_from_each_stage() {
    let folder = Folder::with(&[("a.c", &random::program(30..33))]);
    translate(&folder.at("a.c"), &["-O2"], &folder, "a.ll");
    translate(&path("tests/vectors/loops.c"), &["-O2"], &folder, "b.ll");
    for input in ["a.ll", "b.ll"] {
        let direct = stdout(&mut folder.eggress(&format!("compile {input} --allocator greedy")));
        for pass in ["expand", "vectors", "select", "alloc"] {
            stdout(
                &mut folder.eggress(&format!("compile {input} --allocator greedy --stop-after {pass} -o stage.eir")),
            );
            assert!(
                stdout(&mut folder.eggress("compile stage.eir --allocator greedy")) == direct,
                "{input} after {pass}"
            );
        }
    }
}

/// The vector instructions of a function of `float *p, float *q, size_t n`.
fn mnemonics(body: &str) -> Vec<String> {
    let source = format!("#include <riscv_vector.h>\nvoid f(float *p, float *q, size_t n) {{ {body} }}");
    let assembly =
        stdout(&mut Folder::with(&[("a.c", &source)]).eggress("compile a.c -- -march=rv64gcv -fno-unroll-loops"));
    let words = assembly.lines().filter_map(|line| line.strip_prefix('\t')?.split('\t').next());
    words.filter(|word| word.starts_with('v')).map(String::from).collect()
}

#[test]
fn the_operand_that_dies_is_overwritten() {
    let loads = "vfloat32m2_t a = __riscv_vle32_v_f32m2(p, n), b = __riscv_vle32_v_f32m2(q, n);";
    for (kept, expected) in [("a", "vfmadd.vf"), ("b", "vfmacc.vf")] {
        let code = mnemonics(&format!(
            "{loads} __riscv_vse32(p, __riscv_vfmacc(a, 3.0f, b, n), n); __riscv_vse32(q, {kept}, n);"
        ));
        assert_eq!(code, ["vsetvli", "vle32.v", "vle32.v", expected, "vse32.v", "vse32.v"]);
    }
}

#[test]
fn halves_of_a_group_are_worked_on_in_place() {
    let code = mnemonics(
        "vfloat32m4_t a = __riscv_vle32_v_f32m4(p, n);
         __riscv_vse32(q, __riscv_vset(a, 1, __riscv_vfadd(__riscv_vget_f32m2(a, 0), __riscv_vget_f32m2(a, 1), n)), n);",
    );
    assert_eq!(code, ["vsetvli", "vle32.v", "vsetvli", "vfadd.vv", "vsetvli", "vse32.v"]);
}

#[test]
fn a_setting_that_holds_round_a_loop_stands_before_it() {
    let source = "#include <riscv_vector.h>\nvoid f(int *p, int *end, size_t n) {
        do __riscv_vse32(p, __riscv_vaadd(__riscv_vle32_v_i32m1(p, n), 5, __RISCV_VXRM_RNE, n), n); while ((p += 64) != end); }";
    let assembly = stdout(&mut Folder::with(&[("a.c", source)]).eggress("compile a.c -- -march=rv64gcv"));
    let (before, inside) = assembly.split_at(assembly[..assembly.find("vle32").unwrap()].rfind(':').unwrap());
    assert!(["vsetvli", "vxrm"].iter().all(|word| before.contains(word) && !inside.contains(word)), "{assembly}");
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let refusal = |command: &str, body: &str, isa: &str| {
        let folder =
            Folder::with(&[("a.c", &format!("#include <riscv_vector.h>\nint main(int n, char **p) {{ {body} }}"))]);
        translate(&folder.at("a.c"), &["-O2", &format!("-march={isa}")], &folder, "a.ll");
        failure(&mut folder.eggress(&format!("{command} a.ll"))).1
    };
    let rotate = "__riscv_vse8(*p, __riscv_vrol(__riscv_vle8_v_u8m8(*p, n), n, n), n);";
    let add = rotate.replace("vrol", "vadd");
    assert!(refusal("compile", rotate, "rv64gcv_zvbb").contains("llvm.riscv.vrol"));
    assert!(refusal("compile --regs vector=4", &add, "rv64gcv").contains("do not fit in 4 vector registers"));
    assert!(refusal("compile --emit mlir", &add, "rv64gcv").contains("cannot express vectors"));
}
