//! The choices that depend on the core, or on a profile.

mod common;

use common::{Folder, stdout};

/// How many instructions of the assembly have one of these mnemonics.
fn count(name: &str, source: &str, arguments: &str, mnemonics: &[&str]) -> usize {
    let assembly = stdout(&mut Folder::with(&[(name, source)]).eggress(&format!("compile {name} {arguments}")));
    assembly.lines().filter(|line| line.split_whitespace().next().is_some_and(|word| mnemonics.contains(&word))).count()
}

#[test]
fn an_erratic_select_loses_its_branch_where_a_miss_is_dear() {
    let branches = |body: &str, core: &str| {
        let source = format!("void f(long *p, long *q, long *r, long n) {{ do {{ {body} }} while (--n); }}");
        count("a.c", &source, &format!("--tune {core} -- -fno-unroll-loops"), &["blt", "bge"])
    };
    let lesser = "long a = p[n], b = q[n]; r[n] = (a ^ 5) < (b ^ 9) ? a : b;";
    assert_eq!((branches(lesser, "sifive-p550"), branches(lesser, "sifive-u74")), (0, 1));
    assert_eq!(branches("r[n] = p[n] < 1000 ? p[n] : 1000;", "sifive-p550"), 1);
    assert_eq!(branches("r[n] = p[n] < q[n] ? p[n] : q[n];", "sifive-p550"), 1);
}

#[test]
fn a_slow_multiplier_gives_way_to_shifts() {
    let source = "func @f(%x: i64) -> i64 {\n%y = mul %x, 60\nreturn %y\n}";
    let products = |core: &str| count("a.eir", source, &format!("--tune {core}"), &["mul"]);
    assert_eq!((products("spacemit-x60"), products("sifive-p670")), (0, 1));
}

#[test]
fn the_last_term_to_be_ready_is_added_last() {
    let source = "func @f(%p: ptr, %a: i64, %b: i64) -> i64 {\n%x: i64 = load %p\n%s = add %x, %a\n%t = add %s, %b\nreturn %t\n}";
    let text = stdout(&mut Folder::with(&[("a.eir", source)]).eggress("compile a.eir"));
    let sums: Vec<_> = text.lines().filter(|line| line.trim_start().starts_with("add")).collect();
    assert!(sums.len() == 2 && !sums[0].contains("a0"), "{text}");
}

#[test]
fn only_a_loop_that_is_measured_to_be_long_is_unrolled() {
    let stores = |entry: &str, trips: u32| {
        let source = format!(
            "define void @f(ptr %p, ptr %end) {entry} {{
             start:
               br label %loop
             loop:
               %at = phi ptr [%p, %start], [%next, %loop]
               store i64 7, ptr %at
               %next = getelementptr i64, ptr %at, i64 1
               %again = icmp ne ptr %next, %end
               br i1 %again, label %loop, label %done, !prof !1
             done:
               ret void
             }}
             !0 = !{{!\"function_entry_count\", i64 10}}
             !1 = !{{!\"branch_weights\", i32 {trips}, i32 1}}"
        );
        count("a.ll", &source, "", &["sd"])
    };
    assert_eq!([stores("!prof !0", 100), stores("!prof !0", 3), stores("", 100)], [5, 1, 1]);
}

#[test]
fn a_misaligned_word_is_cut_from_two_unless_it_is_volatile() {
    let loads = |qualifier: &str| {
        let source = format!(
            "struct __attribute__((packed)) s {{ long x; }}; long f({qualifier} struct s *p) {{ return p->x; }}"
        );
        ["ld", "lbu"].map(|mnemonic| count("a.c", &source, "", &[mnemonic]))
    };
    assert_eq!((loads(""), loads("volatile")), ([2, 0], [0, 8]));
}

#[test]
fn a_cell_that_keeps_its_value_is_not_stored() {
    let moves = |target: &str| {
        let source = format!("void f(int *p, int *q, int a, int b) {{ {target} = *p < a + b ? *p : a + b; }}");
        count("a.c", &source, "", &["mv"])
    };
    assert_eq!((moves("*p"), moves("*q")), (0, 1));
}

#[test]
fn rows_are_stepped_and_not_multiplied() {
    let source = "void f(long n, long m, double a[n][m]) { for (long i = 0; i < n; i++) for (long j = 0; j < m; j++) a[i][j] += 1; }";
    assert_eq!(count("a.c", source, "-- -fno-unroll-loops", &["mul"]), 0);
}
