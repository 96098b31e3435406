//! The selects that LLVM 22 computes without a branch have none, with any options, and give the right values.

mod common;

use std::fmt::Write;

use common::{Folder, stdout};

const TYPES: [&str; 7] = ["i1", "i8", "i16", "i32", "i64", "i128", "<2 x i32>"];

/// Bodies that define `%r`. `T` is the type, `B` its truth values, and `#n` a constant. `%c` is a comparison.
const SHAPES: &[&str] = &[
    "%r = select B %c, T %x, T #0",
    "%r = select B %c, T #0, T %x",
    "%r = select B %c, T %x, T #-1",
    "%r = select B %c, T #-1, T %x",
    "%r = select B %c, T #5, T #-6",
    "%r = select B %c, T #4, T #5",
    "%s = select B %f, T %x, T #0; %r = select B %c, T %x, T %s",
    "%s = select B %c, T #4, T %x; %r = sub T %s, #4",
    "%s = sub T #0, %x; %n = icmp slt T %x, #0; %r = select B %n, T %s, T %x",
    "%n = icmp slt T %x, #0; %r = select B %n, T #100, T #7",
    "%n = icmp ugt T %x, #5; %r = select B %n, T %y, T #0",
    "%n = icmp eq T %x, %y; %m = select B %n, B %c, B #0; %r = select B %m, T %y, T #0",
    "%n = icmp ne T %x, %y; %m = select B %n, B #-1, B %c; %r = select B %m, T %y, T #0",
    "%r = call T @llvm.smax.S(T %x, T #0)",
    "%r = call T @llvm.smin.S(T %x, T #-1)",
    "%r = call T @llvm.umax.S(T %x, T #1)",
    "%r = call T @llvm.usub.sat.S(T %x, T #5)",
    "%r = call T @llvm.uadd.sat.S(T %x, T %y)",
    "%s = xor T #-1, #-1; %r = select B %c, T #-1, T %s",
    "%s = select B %c, T %x, T #6; %r = and T %s, #9",
    "%r = call T @llvm.abs.S(T %x, i1 false)",
    "%r = call T @llvm.cttz.S(T %x, i1 true)",
];

/// Each is also tried as a step that is taken only if `%c` holds, and only if it does not.
const STEPS: [&str; 8] = [
    "add T %x, %y",
    "add nsw T %x, #1",
    "sub T %x, %y",
    "or T %x, %y",
    "xor T %x, #7",
    "shl T %x, #3",
    "lshr T %x, #1",
    "ashr T %x, #2",
];

/// One branch on a whole condition must not become a branch on each of its parts.
const ONE_BRANCH: &str = "
define i64 @chooses(i64 %a, i64 %b, i64 %x, i64 %y) {
  %p = icmp ult i64 %a, %x
  %q = icmp ult i64 %b, %y
  %c = and i1 %p, %q
  %r = select i1 %c, i64 %x, i64 %y
  ret i64 %r
}
define void @tests_bits(i64 %a, i64 %b, ptr %out) {
  %p = icmp ult i64 %a, 10
  %q = icmp ult i64 %b, 20
  %wide.p = zext i1 %p to i32
  %wide.q = zext i1 %q to i32
  %both = and i32 %wide.p, %wide.q
  %c = icmp ne i32 %both, 0
  br i1 %c, label %yes, label %no
yes:
  store volatile i64 %a, ptr %out
  br label %no
no:
  ret void
}
";

const OPTIONS: [&str; 6] =
    ["--march rv64gcb_zicond", "", "--effort fast", "--effort max", "--objective size", "--disable algebra"];

/// A function with this body.
fn function(name: &str, ty: &str, shape: &str) -> String {
    let is_vector = ty.starts_with('<');
    let (truth, compared, suffix) = if is_vector { ("<2 x i1>", ty, "v2i32") } else { ("i1", "i64", ty) };
    let mut text = format!("define T @{name}(T %x, T %y, {compared} %a, {compared} %b, B %f) {{\n");
    writeln!(text, "%c = icmp ult {compared} %a, %b").unwrap();
    for line in shape.split("; ") {
        let lane = if line.contains("B #") { "i1" } else { "i32" };
        for word in line.split_inclusive([' ', ',', ')']) {
            let (bare, end) = word.split_at(word.trim_end_matches([' ', ',', ')']).len());
            match bare.strip_prefix('#').map(|number| number.parse::<i64>().unwrap()) {
                Some(number) if is_vector => write!(text, "<{lane} {number}, {lane} {number}>{end}").unwrap(),
                Some(number) if ty == "i1" => write!(text, "{}{end}", number & 1).unwrap(),
                Some(number) => write!(text, "{number}{end}").unwrap(),
                None => text += word,
            }
        }
        text += "\n";
    }
    (text + "ret T %r\n}\n").replace('T', ty).replace('B', truth).replace('S', suffix)
}

/// The source, and what each of its functions is.
fn matrix(types: &[&str]) -> (String, Vec<String>) {
    let stepped = STEPS
        .iter()
        .flat_map(|step| ["T %s, T %x", "T %x, T %s"].map(|arms| format!("%s = {step}; %r = select B %c, {arms}")));
    let shapes: Vec<String> = SHAPES.iter().map(|shape| shape.to_string()).chain(stepped).collect();
    let (mut source, mut cases) = (String::new(), Vec::new());
    for (ty, shape) in types.iter().flat_map(|ty| shapes.iter().map(move |shape| (ty, shape))) {
        source += &function(&format!("case{}", cases.len()), ty, shape);
        cases.push(format!("{ty}: {shape}"));
    }
    (source, cases)
}

/// The number of conditional branches in each function.
fn branches(folder: &Folder, options: &str) -> Vec<usize> {
    let assembly = stdout(&mut folder.eggress(&format!("compile in.ll --allocator greedy {options}")));
    let is_branch = |word: &&str| ["beq", "bne", "blt", "bge", "bgt", "ble"].iter().any(|stem| word.starts_with(stem));
    let count = |code: &str| code.lines().filter_map(|line| line.split_whitespace().next()).filter(is_branch).count();
    assembly.split(".cfi_startproc").skip(1).map(count).collect()
}

#[test]
fn masking_code_has_no_branch() {
    let (source, cases) = matrix(&TYPES);
    let folder = Folder::with(&[("in.ll", &source)]);
    for options in OPTIONS {
        let counts = branches(&folder, options);
        assert_eq!(counts.len(), cases.len());
        let branching: Vec<_> = cases.iter().zip(counts).filter(|case| case.1 > 0).collect();
        assert!(branching.is_empty(), "with `{options}`: {branching:#?}");
    }
}

#[test]
fn masking_code_gives_the_right_values() {
    // The executors cannot pass vectors.
    for ty in TYPES.into_iter().filter(|ty| ty.starts_with('i')) {
        let folder = Folder::with(&[("in.ll", &matrix(&[ty]).0)]);
        stdout(&mut folder.eggress("check equivalence in.ll --cases 4 --effort fast"));
    }
}

#[test]
fn a_condition_is_split_only_where_llvm_splits_it() {
    let folder = Folder::with(&[("in.ll", ONE_BRANCH)]);
    for options in OPTIONS {
        let choosing = usize::from(!options.contains("zicond"));
        assert_eq!(branches(&folder, options), [choosing, 1], "with `{options}`");
    }
}
