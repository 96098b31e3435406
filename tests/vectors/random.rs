//! Random C functions in intrinsics, with more groups of mixed sizes than fit. Every element of every result is defined.

use std::fmt::Write;
use std::ops::Range;

use eggress::verify::Dice;

/// `A`, `B` and `C` are groups of one size `L`, `H` and `J` have half that size, and `K` is their mask. `N` is a length.
const STATEMENTS: &[&str] = &[
    "A = __riscv_vadd(B, C, ALL);",
    "A = __riscv_vxor_tu(B, C, n, N);",
    "A = __riscv_vmul_tumu(K, A, B, C, N);",
    "A = __riscv_vmacc(B, C, A, ALL);",
    "A = __riscv_vnmsub_tu(B, n, C, N);",
    "A = __riscv_vmerge_tu(A, B, C, K, N);",
    "A = __riscv_vslideup_tu(B, C, 1, N);",
    "A = __riscv_vrgather_tu(A, B, __riscv_vand(C, 3, ALL), N);",
    "A = __riscv_vaaddu_tu(A, B, C, __RISCV_VXRM_RNU, N);",
    "A = __riscv_vssrl(B, 1, __RISCV_VXRM_ROD, ALL);",
    "A = __riscv_vle32_tumu(K, B, data + n, N);",
    "A = __riscv_vmv_v_x_u32m{L}(n, ALL);",
    "K = __riscv_vmsltu(A, B, ALL);",
    "K = __riscv_vmsgtu_mu(K, K, A, B, ALL);",
    "n = (n + __riscv_vmv_x(__riscv_vredxor(A, __riscv_vmv_s_x_u32m1(n, 1), ALL))) % 200;",
    "__riscv_vse32(K, data + n, A, N);",
    "{ vuint32m{L}_t old = A; A = B; B = C; C = old; }",
    "H = __riscv_vget_u32m{H}(A, 1);",
    "A = __riscv_vset(B, 0, H);",
    "A = __riscv_vset(__riscv_vset(A, 1, H), 0, J);",
    "A = __riscv_vwmaccu_tu(B, __riscv_vreinterpret_u16m{H}(H), __riscv_vreinterpret_u16m{H}(J), N);",
    "A = __riscv_vwaddu_wv(B, __riscv_vreinterpret_u16m{H}(__riscv_vget_u32m{H}(B, 0)), ALL);",
    "H = __riscv_vreinterpret_u32m{H}(__riscv_vnsrl(A, 5, ALL));",
    "\n#if __clang_major__ >= 20\n{ vuint32m{H}x2_t t = __riscv_vlseg2e32_v_u32m{H}x2(data + n, ALL); H = __riscv_vget_u32m{H}(t, 1); \
     __riscv_vsseg2e32(data + 9, __riscv_vset(t, 1, J), N); }\n#endif\n",
];

const SIZES: [u64; 4] = [1, 2, 4, 8];
const GROUPS_OF_EACH_SIZE: u64 = 3;

const PRELUDE: &str = "#include <riscv_vector.h>
#include <stdio.h>
#define ALL ((size_t)-1)
static uint32_t data[2048];
__attribute__((noinline)) static void call(void) { __asm__ volatile(\"vsetivli zero, 3, e64, m1, ta, ma\\ncsrwi vxrm, 2\" ::: \"memory\"); }
";

fn statement(dice: &mut Dice, depth: u32) -> String {
    let block = |dice: &mut Dice| (0..1 + dice.below(5)).map(|_| statement(dice, depth + 1)).collect::<String>();
    match dice.below(if depth < 2 { 30 } else { 25 }) {
        0 if dice.percent(30) => return "call();\n".into(),
        25..28 => return format!("for (int i = 0; i < rounds; i++) {{\n{}}}\n", block(dice)),
        28.. => return format!("if (n % 3) {{\n{}}} else {{\n{}}}\n", block(dice), block(dice)),
        _ => {}
    }
    let template = dice.choose(STATEMENTS);
    let size = dice.choose(
        &SIZES[usize::from(template.contains(" H") || template.starts_with('H') || template.contains("{H}"))..],
    );
    let mut group = |size: u64| format!("m{size}_{}", dice.below(GROUPS_OF_EACH_SIZE));
    let names = [group(size), group(size), group(size), group(size / 2), group(size / 2)];
    let length = dice.choose(&["n % 4", "3", "ALL"]);
    let text = template.replace("{L}", &size.to_string()).replace("{H}", &(size / 2).to_string());
    let words = text.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let fill = |word: &str| match word.split_at(1) {
        (letter, rest) if rest.len() == 1 && !rest.starts_with(char::is_alphanumeric) => match "ABCHJ".find(letter) {
            Some(position) => names[position].clone() + rest,
            None if letter == "K" => format!("k{size}{rest}"),
            None if letter == "N" => format!("{length}{rest}"),
            None => word.into(),
        },
        _ => word.into(),
    };
    words.map(fill).collect::<String>() + "\n"
}

/// One function for each seed, and a `main` that prints a hash of what each has done.
pub fn program(seeds: Range<u64>) -> String {
    let (mut text, mut calls) = (String::from(PRELUDE), String::new());
    let groups = || SIZES.into_iter().flat_map(|size| (0..GROUPS_OF_EACH_SIZE).map(move |number| (size, number)));
    for seed in seeds {
        let dice = &mut Dice::new(seed);
        writeln!(text, "__attribute__((noinline)) void f{seed}(uint32_t n, int rounds) {{").unwrap();
        for (size, number) in groups() {
            writeln!(
                text,
                "vuint32m{size}_t m{size}_{number} = __riscv_vle32_v_u32m{size}(data + {}, ALL);",
                dice.below(999)
            )
            .unwrap();
        }
        for size in SIZES {
            writeln!(text, "vbool{}_t k{size} = __riscv_vmsltu(m{size}_0, m{size}_1, ALL);", 32 / size).unwrap();
        }
        text.extend((0..14).map(|_| statement(dice, 0)));
        for (size, number) in groups().filter(|_| dice.percent(60)).collect::<Vec<_>>() {
            writeln!(text, "__riscv_vse32(data + {}, m{size}_{number}, ALL);", 256 * number + 40 * size + 400).unwrap();
        }
        text += "}\n";
        writeln!(calls, "f{seed}({seed}, rounds + 1); show({seed});").unwrap();
    }
    text + "__attribute__((noinline)) static void show(int seed) {
  uint32_t hash = 0;
  for (uint32_t i = 0; i < 2048; i++) hash = hash * 31 + data[i], data[i] = (hash >> 7) * 2654435761u + i;
  printf(\"%d %u\\n\", seed, hash);
}
int main(int rounds, char **argv) {
show(-1);\n"
        + &calls
        + "}\n"
}
