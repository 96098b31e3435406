//! The interpreter and the simulator on vectors, and `check equivalence` with them.

use crate::common::{Folder, failure, stdout};
use crate::{outputs, translate};

const SUM: &str = "#include <riscv_vector.h>
int data[200];
long lanes(void) { return __riscv_vsetvlmax_e32m2(); }
__attribute__((noinline)) long sum(long n) {
    for (int i = 0; i < n; i++) data[i] = i * i % 7;
    vint32m2_t total = __riscv_vmv_v_x_i32m2(0, lanes());
    for (long i = 0, step; i < n; i += step) {
        step = __riscv_vsetvl_e32m2(n - i);
        total = __riscv_vadd_tu(total, total, __riscv_vle32_v_i32m2(data + i, step), step);
    }
    return __riscv_vmv_x(__riscv_vredsum(total, __riscv_vmv_v_x_i32m1(0, 1), lanes())) * 1000 + lanes();
}";

#[test]
fn both_executors_agree_with_qemu_at_each_length() {
    let main = "#include <stdio.h>\nlong sum(long);\nint main(void) { printf(\"%ld\", sum(131)); }";
    let folder = Folder::with(&[("a.c", SUM), ("main.c", main)]);
    translate(&folder.at("a.c"), &["-O2"], &folder, "a.ll");
    for (bits, expected) in [128, 256, 1024].into_iter().zip(outputs(&folder, &["a.ll", "main.c"])) {
        assert!(expected.ends_with(&format!("{:03}", bits / 16)));
        for executor in ["", "--interpret"] {
            let printed = stdout(&mut folder.eggress(&format!("run a.ll --vlen {bits} {executor} --entry sum 131")));
            assert!(printed.lines().next().unwrap().ends_with(&expected), "{printed} at {bits} is not {expected}");
        }
    }
    assert!(failure(&mut folder.eggress("run a.ll --vlen 96 --entry sum 1")).1.contains("96"));
}

/// How many cases a summary lists with these words.
fn tally(summary: &str, words: &str) -> usize {
    let line =
        summary.lines().find(|line| line.ends_with(words)).unwrap_or_else(|| panic!("no `{words}` in {summary}"));
    line.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn each_stage_keeps_the_meaning_of_vector_programs() {
    let summary = stdout(&mut Folder::with(&[]).eggress("check equivalence --march rv64gcv --cases 120 --seed 1"));
    assert!(tally(&summary, "were on vectors") >= 60 && tally(&summary, "spilled vectors") > 0, "{summary}");
}

#[test]
fn the_interpreter_agrees_with_qemu_on_vector_programs() {
    let summary =
        stdout(&mut Folder::with(&[]).eggress("check equivalence --march rv64gcv --cases 40 --seed 2 --via qemu"));
    assert!(tally(&summary, "ran under QEMU") >= 5, "{summary}");
}
