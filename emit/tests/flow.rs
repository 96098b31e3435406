//! The checker sees a function before the writer reorders, merges and copies its blocks. This walks random graphs and
//! their assembly side by side, and expects the same instructions from both.

mod common;

use std::collections::BTreeMap;
use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};

use eggress_emit::{Options, function_assembly};
use eggress_ir::machine::{Function, Imm};
use eggress_ir::target::{Cond, Opcode};
use eggress_ir::{ENTRY, Objective};
use quickcheck::{Arbitrary, Gen};

const CASES: u64 = 500;
const WALKS: u64 = 8;
/// A walk ends after this many stores, or after this many steps without one.
const LENGTH: usize = 200;

/// Blocks of stores, from so few different ones that many end alike. Some are long enough to push branches apart.
fn random_graph(random: &mut Gen) -> String {
    let mut below = |bound: usize| usize::arbitrary(random) % bound;
    let count = 2 + below(12);
    let mut text = String::from("values(0)\n");
    for block in 0..count {
        writeln!(text, "^b{block}:").unwrap();
        text += &"sb zero, zero, 0\n".repeat(if below(60) == 0 { 1100 } else { 0 });
        (0..below(4)).for_each(|_| writeln!(text, "sd zero, zero, {}", below(2)).unwrap());
        let anywhere = 1 + below(count - 1);
        // One edge leads on, so that every block is reached.
        let onward = if block + 1 < count { block + 1 } else { anywhere };
        let other = match below(5) {
            0 => "ret".to_owned(),
            1 => format!("sd zero, zero, {}\nret", below(2)),
            _ => format!("{}j ^b{anywhere}", "sd zero, zero, 1\n".repeat(below(3))),
        };
        if below(3) == 0 {
            writeln!(text, "j ^b{onward}").unwrap();
        } else {
            let [a, b] = [(); 2].map(|()| [1, 10, 1000][below(3)]);
            let cond = [Cond::Lt, Cond::Ge][below(2)];
            writeln!(text, "branch gp, tp, {cond}, ^x{block} weight({a}), ^y{block} weight({b})").unwrap();
            writeln!(text, "^x{block}: j ^b{onward}\n^y{block}: {other}").unwrap();
        }
    }
    text
}

/// The offsets of the stores, and -1 for the return.
#[derive(Debug, PartialEq)]
struct Walk {
    seed: u64,
    trace: Vec<i64>,
}

impl Walk {
    /// The outcome depends only on the stores so far, so a branch whose arms agree may go.
    fn takes(&self, cond: Cond) -> bool {
        let mut hasher = DefaultHasher::new();
        (self.seed, self.trace.len()).hash(&mut hasher);
        cond.holds(hasher.finish() % 2, 1)
    }

    fn through_blocks(mut self, function: &Function) -> Self {
        let (mut block, mut idle) = (ENTRY, 0);
        while self.trace.len() < LENGTH && idle < LENGTH {
            let (data, before) = (&function.blocks[block], self.trace.len());
            let mut edge = 0;
            for inst in &data.insts {
                match (inst.opcode, &inst.imm) {
                    (Opcode::Sd, &Imm::Int(offset)) => self.trace.push(offset),
                    (Opcode::Ret, _) => self.trace.push(-1),
                    (_, &Imm::Cond(cond)) => edge = usize::from(!self.takes(cond)),
                    _ => {}
                }
            }
            let Some(edge) = data.edges.get(edge) else { break };
            (block, idle) = (edge.target, if self.trace.len() == before { idle + 1 } else { 0 });
        }
        self.trace.truncate(LENGTH);
        self
    }

    fn through_text(mut self, assembly: &str) -> Self {
        let lines: Vec<&str> = assembly.lines().filter(|line| !line.starts_with("\tsb")).collect();
        let labels: BTreeMap<&str, usize> =
            lines.iter().enumerate().filter_map(|(index, line)| Some((line.strip_suffix(':')?, index))).collect();
        let (mut at, mut idle) = (0, 0);
        while self.trace.len() < LENGTH && idle < 10 * LENGTH {
            let words: Vec<&str> = lines[at].split(['\t', ' ', ',', '(']).filter(|word| !word.is_empty()).collect();
            (at, idle) = (at + 1, idle + 1);
            match words[..] {
                ["sd", _, offset, _] => {
                    self.trace.push(offset.parse().unwrap());
                    idle = 0;
                }
                ["ret"] => {
                    self.trace.push(-1);
                    break;
                }
                ["j", label] => at = labels[label],
                [name, _, _, label] if Cond::from_name(name).is_some_and(|cond| self.takes(cond)) => at = labels[label],
                _ => {}
            }
        }
        self
    }
}

#[test]
fn the_assembly_takes_the_same_paths() {
    for seed in 0..CASES {
        let objective = Objective::ALL[seed as usize % 2];
        let (header, function) = common::framed(&random_graph(&mut Gen::from_size_and_seed(100, seed)), objective);
        let assembly = String::from_utf8(
            function_assembly(&header, &function, 0, None, &Options { objective, ..Options::default() }).text,
        )
        .unwrap();
        for seed in 0..WALKS {
            let walk = || Walk { seed, trace: Vec::new() };
            assert_eq!(walk().through_text(&assembly), walk().through_blocks(&function), "{function}\n{assembly}");
        }
    }
}
