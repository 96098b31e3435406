//! Ordering for a pipeline, and the checker of orders.

mod common;

use common::{Folder, failure, path, stdout};
use eggress::ir::machine::{Function, Hoist, Order};
use eggress::ir::target::RegSet;
use eggress::ir::{Block, Body, ENTRY, Effort};
use eggress::schedule::{BlockBound, Options, hoist, schedule};
use eggress::verify::{Fault, check_hoist, check_order};

/// A function of the addresses `%p` and `%q` and the float `%x`.
fn function(code: &str) -> Function {
    let text = format!(
        "machine @f after(select) {{\n$s = slot size(16) align(8)\n\
         %p fixed(a0), %q fixed(a1), %x fixed(fa0) = receive\n{code}\nret\n}}"
    );
    let module = eggress::ir::text::parse(text.as_bytes()).unwrap_or_else(|error| panic!("{text}\n{error}"));
    let Body::Machine(body) = &module.functions[0].body else { unreachable!() };
    body.clone()
}

/// Why the checker refuses to let two instructions change places, if it does.
fn objection(code: &str) -> Option<&'static str> {
    let mut order = Order::default();
    order.set(ENTRY, vec![0, 2, 1, 3]);
    check_order(&function(code), &order).err().map(|violation| match violation.fault {
        Fault::Passes { reason, .. } => reason,
        other => panic!("{other}"),
    })
}

#[test]
fn the_checker_knows_each_kind_of_dependence() {
    let (register, memory) = (Some("one writes a register of the other"), Some("they may touch the same memory"));
    let (observed, fixed) = (Some("one of them may be volatile or atomic"), Some("one of them keeps its place"));
    for (code, expected) in [
        ("%a = addi %p, 1\n%b = addi %q, 1", None),
        ("%a = addi %p, 1\n%b = addi %a, 1", register),
        ("%a = ld %p, 0 plain\n%b = ld %q, 0 plain", None),
        ("%a = ld %p, 0\n%b = ld %q, 0", observed),
        ("%a = ld %p, 0 plain\n%b = ld %p, 0", observed),
        ("sd %q, %p, 0 plain\n%b = ld %p, 8 plain", None),
        ("sd %q, %p, 0 plain\n%b = lb %p, 7 plain", memory),
        ("sd %q, %p, 0 plain\n%b = ld %q, 8 plain", memory),
        ("%b = ld %q, 8 plain\nsd %q, sp, $s plain", memory),
        ("%b = ld @g plain\nsd %q, sp, $s plain", None),
        ("sd %q, %p, 0 plain in(own 1)\nsd %p, %q, 0 plain in(argument)", None),
        ("sd %q, %p, 0 plain in(global 1)\n%b = ld %q, 0 plain in(global 2)", None),
        ("sd %q, %p, 0 plain in(global 1)\n%b = ld %q, 0 plain in(argument)", memory),
        ("sd %q, %p, 0 plain in(own 1)\n%b = ld %q, 0 plain", memory),
        ("sd %q, %p, 0 plain class(1)\n%b = ld %q, 0 plain class(2)", None),
        ("sd %q, %p, 0 plain class(1)\n%b = ld %p, 0 plain class(2)", memory),
        ("%b = ld %q, 0 plain class(2)\nsd %q, %p, 0 plain class(1)", memory),
        ("sd %q, %p, 0 plain class(1) field(3)\n%b = ld %q, 0 plain class(1) field(4)", None),
        ("sd %q, %p, 0 plain class(1) field(3)\n%b = ld %q, 0 plain class(1)", memory),
        ("%b = ld %q, 0 plain scopes(2)\nsd %q, %p, 0 plain scopes(1) outside(6)", None),
        ("%b = ld %q, 0 plain scopes(1)\nsd %q, %p, 0 plain scopes(1) outside(6)", memory),
        ("fence acquire\n%b = ld %q, 8 plain", fixed),
        ("%a = amoadd.d %q, %p, relaxed\n%b = ld %q, 8 plain", fixed),
        ("%a = fdiv.d %x, %x\n%b fixed(a0) = call @fetestexcept clobbers(caller_saved)", fixed),
    ] {
        assert_eq!(objection(code), expected, "{code}");
    }
}

#[test]
fn the_checker_wants_each_instruction_once() {
    for positions in [vec![0, 1, 1, 3], vec![0, 1, 3], vec![0, 1, 2, 4]] {
        let mut order = Order::default();
        order.set(ENTRY, positions);
        let violation = check_order(&function("%a = addi %p, 1\n%b = addi %q, 1"), &order).unwrap_err();
        assert!(matches!(violation.fault, Fault::Changed(_)), "{violation}");
    }
}

/// The mnemonics in their new order, without the first and the last.
fn scheduled(code: &str, registers: RegSet) -> String {
    let mut function = function(code);
    let order = schedule(&function, registers, &Options::default()).unwrap().order;
    check_order(&function, &order).unwrap();
    order.apply(&mut function);
    let names: Vec<_> = function.insts().map(|inst| inst.opcode.name()).collect();
    names[1..names.len() - 1].join(" ")
}

const TWO_CHAINS: &str = "%a = fmul.d %x, %x\n%b = fadd.d %a, %a\nfsd %b, %p, 0 plain\n\
                          %c = fmul.d %x, %x\n%d = fadd.d %c, %x\nfsd %d, %p, 8 plain";

#[test]
fn independent_chains_are_interleaved_if_there_are_registers() {
    assert_eq!(scheduled(TWO_CHAINS, RegSet::ALLOCATABLE), "fmul.d fmul.d fadd.d fadd.d fsd fsd");
    let few = ["a0", "a1", "a2", "fa0", "fa1"].map(|name| eggress::ir::target::Reg::from_name(name).unwrap());
    assert_eq!(scheduled(TWO_CHAINS, few.into_iter().collect()), "fmul.d fadd.d fsd fmul.d fadd.d fsd");
}

#[test]
fn only_plain_loads_pass_each_other() {
    let chase = "%a = ld %p, 0 plain\n%b = lw %a, 0 plain\n%c = ld %q, 0 plain\n%d = lh %c, 0 plain\n\
                 %e = add %b, %d\nsb %e, %p, 0 plain";
    assert_eq!(scheduled(chase, RegSet::ALLOCATABLE), "ld ld lw lh add sb");
    assert_eq!(scheduled(&chase.replace(" plain", ""), RegSet::ALLOCATABLE), "ld lw ld lh add sb");
}

#[test]
fn the_core_comes_from_the_input_from_a_name_or_from_a_file() {
    let source = "void f(float *restrict p, long *q, float x) { p[0] = (x * x + 1) * x; q[0] += q[1] * q[2]; q[3]++; }";
    let core = std::fs::read_to_string(path("ir/cores/spacemit-x60.core")).unwrap();
    let folder = Folder::with(&[("a.c", source), ("my.core", &core), ("bad.core", "core mine\nissue two in_order")]);
    let compile = |arguments: &str| stdout(&mut folder.eggress(&format!("compile a.c {arguments}")));
    let tuned = compile("--tune spacemit-x60");
    assert_eq!(compile("--tune my.core"), tuned);
    assert_ne!(compile("--tune sifive-p670"), tuned);
    assert_ne!(compile("--tune my.core --disable schedule"), tuned);
    assert!(compile("--stop-after select -- -mtune=sifive-u74").contains("tune(\"sifive-7\")"));
    assert!(!compile("--stop-after select -- -mtune=rocket").contains("tune("));

    let (status, message) = failure(&mut folder.eggress("compile a.c --tune bad.core"));
    assert!(status == 1 && message.contains("bad.core:2:7") && message.contains("`two`"), "{message}");
    let (status, message) = failure(&mut folder.eggress("compile a.c --tune pentium"));
    assert!(status == 2 && message.contains("`pentium` is neither a file nor one of the cores generic"), "{message}");
}

/// The bound of a loop around this code, at the most effort.
fn solved(code: &str, registers: RegSet) -> BlockBound {
    let function = function(&format!(
        "j ^loop\n^loop:\n{code}\nbranch %p, %q, bne, ^again weight(99), ^done weight(1)\n^again:\nj ^loop\n^done:"
    ));
    let scheduled = schedule(&function, registers, &Options { effort: Effort::Max, ..Options::default() }).unwrap();
    check_order(&function, &scheduled.order).unwrap();
    assert_eq!(scheduled.bounds.len(), 1);
    scheduled.bounds[0]
}

#[test]
fn the_bound_of_a_hot_block_knows_its_registers() {
    let few = ["a0", "a1", "a2", "fa0", "fa1", "fa2"].map(|name| eggress::ir::target::Reg::from_name(name).unwrap());
    let (roomy, tight) = (solved(TWO_CHAINS, RegSet::ALLOCATABLE), solved(TWO_CHAINS, few.into_iter().collect()));
    assert_eq!((roomy.bound, tight.bound), (roomy.cycles, tight.cycles));
    // With one free register the second chain cannot start before the first has ended, twelve cycles on.
    assert!(tight.cycles >= roomy.cycles + 10, "{roomy:?} {tight:?}");
}

#[test]
fn the_report_has_bounds_at_the_most_effort() {
    let folder = Folder::with(&[]);
    let source = path("suites/kernels/stencil.c");
    let blocks = |effort: &str| {
        stdout(folder.eggress(&format!("compile --effort {effort} -o a.s --report a.json")).arg(&source));
        let report: serde_json::Value = serde_json::from_str(&folder.read("a.json")).unwrap();
        let functions = report["functions"].as_array().unwrap().iter();
        functions.flat_map(|function| function["schedule"].as_array().unwrap().clone()).collect::<Vec<_>>()
    };
    assert!(blocks("default").is_empty());
    let solved = blocks("max");
    assert!(!solved.is_empty());
    for block in solved {
        let [bound, cycles, listed] = ["bound", "cycles", "listed"].map(|field| block[field].as_u64().unwrap());
        assert!(0 < bound && bound <= cycles && cycles <= listed, "{block}");
    }
}

/// A search along a chain, in which the next address need not wait for the test of this element.
const SEARCH: &str = "%a = ld %p, 0 plain\n%b = ld %a, 0 plain\n%c = ld %b, 0 plain\n\
                      branch %c, zero, bne, ^next weight(15), ^done weight(1)\n\
                      ^next:\n%d = slli %q, 3\n%e = add %d, %p\n%f = ld %e, 0 plain\nsd %f, %a, 0 plain\nret\n^done:";

#[test]
fn an_address_is_computed_while_a_branch_waits() {
    let function = function(SEARCH);
    let hoists = hoist(&function, RegSet::ALLOCATABLE, &Options::default());
    assert_eq!(hoists, [Hoist { from: Block::from_u32(1), to: ENTRY, positions: vec![0, 1] }]);
    check_hoist(&function, &hoists[0]).unwrap();
}

#[test]
fn the_checker_lets_only_pure_work_above_its_own_branch() {
    let next = Block::from_u32(1);
    for (to, positions, expected) in [
        (ENTRY, vec![1], "above one of its inputs"),
        (ENTRY, vec![0, 1, 2], "with an effect"),
        (ENTRY, vec![1, 0], "out of order"),
        (Block::from_u32(2), vec![0], "does not branch to it"),
    ] {
        let violation = check_hoist(&function(SEARCH), &Hoist { from: next, to, positions }).unwrap_err();
        assert!(violation.to_string().contains(expected), "{violation}");
    }
}

#[test]
fn the_source_says_what_an_access_reaches() {
    let source = "struct s { int a, b; }; int g[9];
        void f(struct s *p, float *restrict q, char *c, long n) { while (n--) q[n] = p->a + p->b + g[n] + *c++; }";
    let text = stdout(&mut Folder::with(&[("a.c", source)]).eggress("opt a.c -- -fno-unroll-loops"));
    let accesses = text.lines().filter(|line| line.contains("load ") || line.contains("store "));
    let mut facts: Vec<_> = accesses.filter_map(|line| line.split_once(" in(")?.1.split(',').next()).collect();
    facts.sort();
    let expected = [
        "argument)",
        "argument) class(1) field(2)",
        "argument) class(1) field(3)",
        "global 1) class(1)",
        "own 1) class(4)",
    ];
    assert_eq!(facts, expected);
}

#[test]
fn an_inlined_restrict_counts_unless_it_starts_anew_in_a_loop() {
    let facts = |body: &str| {
        let source = format!(
            "static void copy(int *restrict to, int *restrict from, int *restrict other, int c) {{
                *to = *from; to[1] = *(c ? from : other); }}
            void f(int **p, int n) {{ {body} }}"
        );
        let text = stdout(&mut Folder::with(&[("a.c", &source)]).eggress("opt a.c -- -fno-unroll-loops"));
        let accesses = text.lines().filter(|line| line.contains("i32 = load ") || line.contains("store "));
        accesses.map(|line| (line.contains(" scopes("), line.contains(" outside("))).collect::<Vec<_>>()
    };
    // The load from either of two pointers is in two scopes of one domain.
    assert_eq!(facts("copy(p[0], p[1], p[2], n);"), [(true, true), (true, true), (false, true), (true, true)]);
    assert_eq!(facts("for (int i = 0; i < n; i++) copy(p[i], p[i + 1], p[i + 2], i & 1);"), [(false, false); 4]);
}

#[test]
fn a_loop_borrows_the_registers_of_its_invariants() {
    let source = "void f(int *restrict out, int *in, int *weights, int n) {
        for (int x = 0; x < n; x++) {
            int sum = 0;
            #pragma unroll
            for (int u = 0; u < 26; u++) sum += in[x + 3 * u] * weights[u];
            out[x] = sum;
        }}";
    let folder = Folder::with(&[("a.c", source)]);
    // Loads whose value the very next instruction multiplies.
    let stalls = |core: &str| {
        let assembly = stdout(&mut folder.eggress(&format!("compile a.c --tune {core}")));
        let lines: Vec<Vec<&str>> =
            assembly.lines().map(|line| line.split(['\t', ',', ' ']).skip(1).collect()).collect();
        let waits = |pair: &&[Vec<&str>]| {
            pair[0].first() == Some(&"lw")
                && pair[1].first().is_some_and(|name| name.starts_with("mul"))
                && pair[1][2..].contains(&pair[0][1])
        };
        lines.windows(2).filter(waits).count()
    };
    let (in_order, out_of_order) = (stalls("sifive-u74"), stalls("sifive-p550"));
    assert!(in_order <= 4 && out_of_order > 10, "{in_order} and {out_of_order}");
}
