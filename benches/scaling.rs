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

const SHAPES: [(&str, Generator); 6] = [
    ("instructions", straight_line),
    ("slots", slots),
    ("blocks", diamonds),
    ("loops", loops),
    ("cases", switch),
    ("functions", functions),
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
    let each = |item: fn(usize) -> String| (0..size / 2).map(item).collect::<String>();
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
