//! Ten times the input may cost at most fifteen times the time and the memory.
//!
//! `cargo bench --bench scaling -- [SHAPE] [--largest N] [-- EGGRESS_OPTIONS]`

use std::path::Path;
use std::process::{Command, ExitCode};

use clap::Parser;
use wait4::Wait4;

const MOST_GROWTH: f64 = 15.0;

/// Makes LLVM IR with about this many instructions.
type Generator = fn(usize) -> String;

const SHAPES: [(&str, Generator); 15] = [
    ("instructions", straight_line),
    ("slots", slots),
    ("blocks", diamonds),
    ("loops", loops),
    ("cases", switch),
    ("functions", functions),
    ("interpreter", |size| interpreter(size, false)),
    ("threaded", |size| interpreter(size, true)),
    ("events", events),
    ("fields", fields),
    ("options", options),
    ("clean-up", clean_up),
    ("crowd", crowd),
    ("lanes", lanes),
    ("groups", groups),
];

#[derive(Parser)]
struct Arguments {
    /// Only the shapes whose names contain this
    #[arg(default_value = "")]
    filter: String,
    /// The larger of the two sizes
    #[arg(long, default_value_t = 100_000)]
    largest: usize,
    /// Options for `eggress compile`
    #[arg(last = true)]
    options: Vec<String>,
}

fn main() -> ExitCode {
    // Cargo puts its flag last, where it would pass for an option of eggress.
    let Arguments { filter, largest, options } =
        Arguments::parse_from(std::env::args().filter(|word| word != "--bench"));
    let scratch = tempfile::tempdir().expect("there is a temporary folder");
    let mut linear = true;
    println!("{:<14}{:>26}{:>26}", format!("to {largest}"), "CPU seconds", "MiB");
    for (name, generate) in SHAPES.into_iter().filter(|(name, _)| name.contains(&filter)) {
        let [small, large] = [largest / 10, largest].map(|size| {
            let input = scratch.path().join("input.ll");
            std::fs::write(&input, generate(size)).expect("the folder is writable");
            measure(&input, &options)
        });
        let growth =
            |index: usize| format!("{:.2} to {:.2} ({:.1}x)", small[index], large[index], large[index] / small[index]);
        let within = (0..2).all(|index| large[index] <= MOST_GROWTH * small[index]);
        println!("{name:<14}{:>26}{:>26}{}", growth(0), growth(1), if within { "" } else { "  too steep" });
        linear &= within;
    }
    if linear { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

/// The CPU seconds and the peak MiB of one compile.
fn measure(input: &Path, options: &[String]) -> [f64; 2] {
    let mut eggress = Command::new(env!("CARGO_BIN_EXE_eggress"));
    eggress.arg("compile").arg(input).args(["--jobs", "1", "-o", "/dev/null"]).args(options);
    let finished = eggress.spawn().and_then(|child| child.wait4()).expect("eggress starts");
    assert!(finished.status.success(), "{eggress:?} failed");
    [(finished.rusage.utime + finished.rusage.stime).as_secs_f64(), finished.rusage.maxrss as f64 / f64::from(1 << 20)]
}

/// A function `(%p, %x0)` that returns `%x{steps}`. Step `i` defines `%x{i}`, and `%x{i-1}` is there for it.
fn chain(steps: usize, step: impl Fn(usize) -> String) -> String {
    let body: String = (1..=steps).map(step).collect();
    format!("declare i64 @g(i64)\ndefine i64 @f(ptr %p, i64 %x0) {{\nentry:\n{body}ret i64 %x{steps}\n}}\n")
}

/// One block, with more live values than registers, and some calls.
fn straight_line(size: usize) -> String {
    chain(size / 5, |i| {
        let (last, old) = (i - 1, i.saturating_sub(40));
        let mix = if i % 50 == 0 { format!("call i64 @g(i64 %m{i})") } else { format!("xor i64 %m{i}, %x{old}") };
        format!(
            "%a{i} = getelementptr i64, ptr %p, i64 {}\n%v{i} = load i64, ptr %a{i}\n\
             %m{i} = mul i64 %v{i}, %x{last}\n%x{i} = {mix}\nstore i64 %x{i}, ptr %a{i}\n",
            i % 199
        )
    })
}

/// As unoptimised code has them: a slot for each variable, and branches between.
fn slots(size: usize) -> String {
    let steps = size / 8;
    chain(steps, |i| {
        let (last, slots) = (i - 1, if i == 1 { 1..steps + 1 } else { 0..0 });
        let slots: String = slots.map(|slot| format!("%s{slot} = alloca i64\n")).collect();
        format!(
            "{slots}store i64 %x{last}, ptr %s{i}\n%c{i} = icmp slt i64 %x{last}, {i}\nbr i1 %c{i}, label %t{i}, label %j{i}\n\
             t{i}:\n%v{i} = load volatile i64, ptr %p\nstore i64 %v{i}, ptr %s{i}\nbr label %j{i}\n\
             j{i}:\n%x{i} = load i64, ptr %s{i}\n"
        )
    })
}

fn diamonds(size: usize) -> String {
    chain(size / 7, |i| {
        format!(
            "%c{i} = icmp slt i64 %x{0}, {i}\nbr i1 %c{i}, label %t{i}, label %e{i}\n\
             t{i}:\n%v{i} = load volatile i64, ptr %p\nbr label %j{i}\n\
             e{i}:\n%w{i} = call i64 @g(i64 %x{0})\nbr label %j{i}\n\
             j{i}:\n%x{i} = phi i64 [%v{i}, %t{i}], [%w{i}, %e{i}]\n",
            i - 1
        )
    })
}

fn loops(size: usize) -> String {
    chain(size / 9, |i| {
        format!(
            "br label %l{i}\nl{i}:\n%i{i} = phi i64 [0, %{1}], [%n{i}, %l{i}]\n%s{i} = phi i64 [%x{0}, %{1}], [%x{i}, %l{i}]\n\
             %a{i} = getelementptr i64, ptr %p, i64 %i{i}\n%v{i} = load i64, ptr %a{i}\n%x{i} = add i64 %s{i}, %v{i}\n\
             %n{i} = add nsw i64 %i{i}, 1\n%c{i} = icmp slt i64 %n{i}, %x0\nbr i1 %c{i}, label %l{i}, label %d{i}\nd{i}:\n",
            i - 1,
            if i == 1 { "entry".into() } else { format!("d{}", i - 1) }
        )
    })
}

/// Dense runs of cases, with gaps between the runs.
fn switch(size: usize) -> String {
    let each = |item: fn(usize) -> String| each(size / 2, item);
    format!(
        "define i64 @f(i64 %x) {{\nentry:\nswitch i64 %x, label %join [{}]\n{}join:\n%r = phi i64 [0, %entry]{}\nret i64 %r\n}}\n",
        each(|i| format!("i64 {}, label %c{i}\n", i + i / 20 * 1000)),
        each(|i| format!("c{i}:\n%v{i} = xor i64 %x, {}\nbr label %join\n", i * 7)),
        each(|i| format!(", [%v{i}, %c{i}]"))
    )
}

fn functions(size: usize) -> String {
    let function = |i| {
        format!("define i64 @f{i}(i64 %x) {{\n%y = call i64 @f{}(i64 %x)\n%z = add i64 %x, %y\nret i64 %z\n}}\n", i / 2)
    };
    (0..size / 3).map(function).collect()
}

fn each(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect()
}

/// Twenty variables live through every handler, some of which call. Each handler ends in a `switch` or a computed goto.
fn interpreter(size: usize, is_threaded: bool) -> String {
    const VARIABLES: usize = 20;
    // Each handler also gives an operand to the phi of each variable.
    let handlers = size / (VARIABLES + 6);
    let handler = |i: usize| {
        let (a, b) = (i * 7 % VARIABLES, (i * 11 + i / VARIABLES) % VARIABLES);
        let work =
            if i.is_multiple_of(5) { format!("call i64 @g(i64 %a{i})") } else { format!("lshr i64 %a{i}, {}", i % 9) };
        format!(
            "h{i}:\n%a{i} = load i64, ptr %r{a}\n%b{i} = load i64, ptr %r{b}\n%w{i} = {work}\n\
             %n{i} = xor i64 %w{i}, %b{i}\nstore i64 %n{i}, ptr %r{b}\nbr label %next\n"
        )
    };
    let dispatch = if is_threaded {
        let labels = each(handlers, |i| format!(", label %h{i}"));
        format!(
            "%at = getelementptr ptr, ptr @table, i64 %op\n%to = load ptr, ptr %at\nindirectbr ptr %to, [label %done{labels}]"
        )
    } else {
        format!("switch i64 %op, label %done [{}]", each(handlers, |i| format!("i64 {i}, label %h{i}\n")))
    };
    let addresses = each(handlers, |i| format!(", ptr blockaddress(@f, %h{i})"));
    let table = format!("@table = constant [{} x ptr] [ptr blockaddress(@f, %done){addresses}]\n", handlers + 1);
    format!(
        "{}declare i64 @g(i64)\ndefine void @f(ptr %p) {{\nentry:\n{}br label %next\n\
         next:\n%op = load volatile i64, ptr %p\n{dispatch}\n{}done:\n{}ret void\n}}\n",
        if is_threaded { &table } else { "" },
        each(VARIABLES, |i| format!(
            "%r{i} = alloca i64\n%i{i} = load volatile i64, ptr %p\nstore i64 %i{i}, ptr %r{i}\n"
        )),
        each(handlers, handler),
        each(VARIABLES, |i| format!("%o{i} = load i64, ptr %r{i}\nstore volatile i64 %o{i}, ptr %p\n")),
    )
}

/// A loop of `steps` tests, each of which may call with something that does not change in the loop.
fn polling(steps: usize, invariant: impl Fn(usize) -> String) -> String {
    let step = |i| {
        format!(
            "s{i}:\n%c{i} = call i1 @poll()\nbr i1 %c{i}, label %t{i}, label %s{0}\n\
             t{i}:\n%v{i} = {1}\ncall void @note(ptr %v{i})\nbr label %s{0}\n",
            i + 1,
            invariant(i)
        )
    };
    format!(
        "declare i1 @poll()\ndeclare void @note(ptr)\ndefine void @f(ptr %p) {{\nentry:\nbr label %s0\n{}\
         s{steps}:\n%again = call i1 @poll()\nbr i1 %again, label %s0, label %done\ndone:\nret void\n}}\n",
        each(steps, step)
    )
}

fn events(size: usize) -> String {
    let strings = each(size / 5, |i| format!("@text{i} = private constant [8 x i8] c\"{i:08}\"\n"));
    strings + &polling(size / 5, |i| format!("getelementptr i8, ptr @text{i}, i64 0"))
}

fn fields(size: usize) -> String {
    polling(size / 5, |i| format!("getelementptr i8, ptr %p, i64 {}", 8 * i))
}

/// A loop around a switch, each case of which sets a variable of its own. The size counts the operands of the phis.
fn options(size: usize) -> String {
    let count = size.isqrt();
    format!(
        "declare i64 @g()\ndeclare void @start(...)\ndefine void @f() {{\nentry:\n{}br label %next\n\
         next:\n%c = call i64 @g()\nswitch i64 %c, label %done [{}]\n{}done:\n{}call void (...) @start(i64 0{})\nret void\n}}\n",
        each(count, |i| format!("%o{i} = alloca i64\nstore i64 {i}, ptr %o{i}\n")),
        each(count, |i| format!("i64 {i}, label %c{i}\n")),
        each(count, |i| format!("c{i}:\n%v{i} = call i64 @g()\nstore i64 %v{i}, ptr %o{i}\nbr label %next\n")),
        each(count, |i| format!("%l{i} = load i64, ptr %o{i}\n")),
        each(count, |i| format!(", i64 %l{i}")),
    )
}

/// Each step may fail and go to one label, which frees all. The size counts the operands of the phis.
fn clean_up(size: usize) -> String {
    let steps = size.isqrt();
    let step = |i| {
        format!(
            "s{i}:\n%v{i} = call ptr @take()\nstore ptr %v{i}, ptr %p{i}\n%c{i} = icmp eq ptr %v{i}, null\n\
             br i1 %c{i}, label %out, label %s{}\n",
            i + 1
        )
    };
    format!(
        "declare ptr @take()\ndeclare void @give(ptr)\ndefine void @f() {{\nentry:\n{}br label %s0\n{}\
         s{steps}:\nbr label %out\nout:\n{}ret void\n}}\n",
        each(steps, |i| format!("%p{i} = alloca ptr\nstore ptr null, ptr %p{i}\n")),
        each(steps, step),
        each(steps, |i| format!("%l{i} = load ptr, ptr %p{i}\ncall void @give(ptr %l{i})\n")),
    )
}

/// One block, in the middle of which half of its values are live.
fn crowd(size: usize) -> String {
    let loads = each(size / 2, |i| format!("%v{i} = load volatile i64, ptr %p\n"));
    let stores = each(size / 2, |i| format!("store volatile i64 %v{i}, ptr %p\n"));
    format!("define void @f(ptr %p) {{\nentry:\n{loads}{stores}ret void\n}}\n")
}

/// A loop over a vector that is built lane by lane. The size counts the operations on lanes.
fn lanes(size: usize) -> String {
    let count = size / 25;
    let ty = format!("<{count} x i16>");
    let insert = |i: usize| {
        format!("%x{i} = load volatile i16, ptr %p\n%b{} = insertelement {ty} %b{i}, i16 %x{i}, i32 {i}\n", i + 1)
    };
    format!(
        "define void @f(ptr %p, i64 %n) {{\nentry:\n%b0 = load {ty}, ptr %p\n{}br label %loop\n\
         loop:\n%a = phi {ty} [%b{count}, %entry], [%s, %loop]\n%i = phi i64 [%n, %entry], [%j, %loop]\n\
         %v = load volatile {ty}, ptr %p\n%t = add {ty} %a, %v\n%s = xor {ty} %t, %b{count}\n%j = add i64 %i, -1\n\
         %c = icmp eq i64 %j, 0\nbr i1 %c, label %done, label %loop\ndone:\nstore {ty} %s, ptr %p\nret void\n}}\n",
        each(count, insert)
    )
}

/// Scalable vectors, of which more are live than the file holds.
fn groups(size: usize) -> String {
    let (ty, steps) = ("<vscale x 8 x i32>", size / 4);
    let step = |i: usize| {
        format!(
            "%p{i} = getelementptr {ty}, ptr %p, i64 {}\n%v{i} = load {ty}, ptr %p{i}\n\
             %s{i} = mul {ty} %v{i}, %v{}\nstore {ty} %s{i}, ptr %q\n",
            i % 50,
            i.saturating_sub(10)
        )
    };
    format!(
        "define void @f(ptr %p, ptr %q) \"target-features\"=\"+m,+f,+d,+v\" {{\nentry:\n{}ret void\n}}\n",
        each(steps, step)
    )
}
