//! Supplies only the placement. eggress names the registers, checks the code, and says how far from optimal it is.
//!
//! Run it with `cargo run --release --example own_placement`. The heuristic gives registers to whole values, the most
//! used first.

use std::error::Error;
use std::sync::Arc;

use eggress::alloc::{Bank, Draft, allocate_placed};
use eggress::check::{equivalence, search};
use eggress::ir::text;
use eggress::verify::{AnyProgram, Case};
use eggress::{Options, compile, run_pass};

fn most_used_first(draft: &mut Draft) {
    let (function, points) = (draft.function(), draft.points());
    let mut values: Vec<_> = function.values.keys().map(|value| (value, 0.0)).collect();
    for (point, inst) in points.insts(function) {
        inst.uses().for_each(|value| values[value.as_u32() as usize].1 += points.weight_at(point));
    }
    values.sort_by(|a, b| f64::total_cmp(&b.1, &a.1));
    for (value, _) in values {
        // A value that fits in neither bank stays in memory between its uses.
        let live = draft.live(value);
        if !draft.hold(value, &live, Bank::Volatile) {
            draft.hold(value, &live, Bank::Preserved);
        }
    }
}

/// `%a` crosses a call only on a rare path, so it is not worth a saved register.
const SOURCE: &str = "
machine @f {
  %a fixed(a0), %b fixed(a1) = receive
  branch %b, zero, beq, ^rare weight(1), ^usual weight(99)
^rare:
  call @report clobbers(caller_saved)
  j ^done
^usual:
  j ^done
^done:
  ret %a fixed(a0)
}";

fn main() -> Result<(), Box<dyn Error>> {
    let allocate = Arc::new(|function: &mut _, options: &_| allocate_placed(function, options, most_used_first));
    let ours = Options { allocate, ..Options::default() };

    let test = |case: &Case| equivalence::check(case, &ours, &run_pass);
    let tally = search(100, 0, equivalence::PROGRAM_SIZE, AnyProgram::build, test)
        .map_err(|found| found.failure.to_string())?;
    println!("{} random programs keep their meaning", tally.cases - tally.discarded());

    let report = compile(text::parse(SOURCE.as_bytes())?, &ours)?.report;
    let placement = report.functions[0].allocation.as_ref().ok_or("it was allocated")?.placement;
    println!("the placement costs {:.2}, and none costs less than {:.2}", placement.objective, placement.bound);
    assert!(placement.bound > 0.0 && placement.objective > 10.0 * placement.bound);
    Ok(())
}

#[test]
fn the_example_passes_its_checks() {
    main().unwrap();
}
