//! Estimated cycles, from LLVM's model of a core. It shares nothing with the models that eggress schedules by.
//!
//! `llvm-mca` runs the sampled stretches one after another. An instruction is charged the cycles between the
//! retirement of the one before it and its own. Its mean charge times its exact count is its share of the whole, so the
//! sample decides only what an instruction costs, and never how often it runs. Then come the misses of the
//! [front end](super::front_end).

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;

use eggress_host::toolchain::Tool;
use eggress_ir::target::{Isa, Xlen};
use serde::{Deserialize, Serialize};

use super::decode::{Flow, Word, ZERO, opcode};
use super::disassemble::{Disassembly, machine_tool, mnemonic};
use super::sample::Stretch;
use super::tally::Execution;
use crate::process::{Failure, Step, Workplace};
use crate::results::Status;

const FETCH_MISS_CYCLES: f64 = 20.0;

/// The time of `llvm-mca` grows with the square of the number of `vsetvli` that it is given.
const STRETCHES_AT_ONCE: usize = 64;

/// No more stretches are needed once this share of the run is of instructions that were each sampled so often.
const ENOUGH_SHARE: f64 = 0.98;
const ENOUGH_SAMPLES: u64 = 32;

/// What stands in for an instruction that the model lacks, as long as those are no more than this share of the run.
const STAND_IN: &str = "nop";
const MAX_UNKNOWN_SHARE: f64 = 0.01;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Estimate {
    pub core: String,
    pub total: u64,
    pub mispredictions: u64,
    pub fetch_misses: u64,
}

/// A core for programs that name none. LLVM 19 has a model of each.
pub fn usual_core(isa: Isa) -> &'static str {
    match isa.xlen {
        Xlen::Rv32 => "sifive-e76",
        Xlen::Rv64 if isa.names().contains(&"v") => "sifive-p670",
        Xlen::Rv64 => "sifive-u74",
    }
}

fn misprediction_cycles(core: &str) -> f64 {
    let short_pipelines = ["sifive-7", "sifive-e", "sifive-s", "sifive-u", "sifive-x", "rocket", "syntacore"];
    if short_pipelines.iter().any(|start| core.starts_with(start)) { 5.0 } else { 9.0 }
}

pub struct Model<'a> {
    pub core: &'a str,
    pub isa: Isa,
    pub workplace: Workplace<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Analysis {
    code_regions: [Region; 1],
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Region {
    timeline_view: Timeline,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Timeline {
    timeline_info: Vec<Times>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Times {
    cycle_retired: u64,
}

/// The cycles that were charged to an instruction, and in how many samples.
#[derive(Clone, Copy, Default)]
struct Charge {
    cycles: u64,
    samples: u64,
}

impl Charge {
    fn add(&mut self, cycles: u64) {
        *self = Self { cycles: self.cycles + cycles, samples: self.samples + 1 };
    }

    fn mean(self) -> f64 {
        self.cycles as f64 / self.samples as f64
    }
}

impl Model<'_> {
    fn command(&self) -> Result<Command, Failure> {
        let mut mca = machine_tool(Tool::LlvmMca, "-mtriple", self.isa)?;
        mca.arg(format!("-mcpu={}", self.core)).args(["-iterations=1", "-all-views=false"]);
        Ok(mca)
    }

    pub fn exists(&self) -> Result<bool, Failure> {
        let input = self.workplace.file(STAND_IN.as_bytes())?;
        Ok(self.workplace.run(Step::Tool, &mut self.command()?, Some(input)).is_ok())
    }

    /// Gives each instruction its cycles. The inner error says why the model cannot judge this program.
    pub fn estimate(
        &self,
        execution: &mut Execution,
        texts: &Disassembly,
    ) -> Result<Result<Estimate, String>, Failure> {
        let (lacking, executed) = (self.lacking(execution, texts)?, execution.counts(..).instructions as f64);
        let known = |word| modelled(word, texts).filter(|text| !lacking.contains(mnemonic(text)));
        let unknown = execution.insts.values().filter(|inst| known(inst.word).is_none());
        let share = unknown.clone().map(|inst| inst.runs).sum::<u64>() as f64 / executed;
        if let Some(commonest) = unknown.max_by_key(|inst| inst.runs).filter(|_| share > MAX_UNKNOWN_SHARE) {
            let text =
                texts.text(commonest.word).map_or(format!("{:#x}", commonest.word.bits), |text| mnemonic(text).into());
            let (core, percent) = (self.core, 100.0 * share);
            return Ok(Err(format!(
                "no cycles: the model of {core} lacks {percent:.0}% of what ran, such as `{text}`"
            )));
        }

        let (mut charges, mut overall) = (BTreeMap::<u64, Charge>::new(), Charge::default());
        let rounds = execution.stretches.len().div_ceil(STRETCHES_AT_ONCE);
        for round in 0..rounds {
            // Each round spans the whole run.
            let code: Vec<_> = execution.stretches[round..].iter().step_by(rounds).flat_map(with_vector_type).collect();
            let lines: Vec<_> = code.iter().map(|&(_, word)| known(word).unwrap_or(STAND_IN)).collect();
            let mut clock = 0;
            for (&(address, _), retired) in code.iter().zip(self.retirements(&lines)?) {
                // Some cores let a quick instruction overtake a slow one.
                let cycles = retired.saturating_sub(clock);
                clock += cycles;
                if let Some(address) = address {
                    charges.entry(address).or_default().add(cycles);
                    overall.add(cycles);
                }
            }
            let settled = charges.iter().filter(|(_, charge)| charge.samples >= ENOUGH_SAMPLES);
            if settled.map(|(address, _)| execution.insts[address].runs).sum::<u64>() as f64 >= ENOUGH_SHARE * executed
            {
                break;
            }
        }

        let (mut mispredictions, mut fetch_misses) = (0, 0);
        for (address, inst) in &mut execution.insts {
            inst.cycles = inst.runs as f64 * charges.get(address).unwrap_or(&overall).mean()
                + inst.mispredictions as f64 * misprediction_cycles(self.core)
                + inst.fetch_misses as f64 * FETCH_MISS_CYCLES;
            mispredictions += inst.mispredictions;
            fetch_misses += inst.fetch_misses;
        }
        Ok(Ok(Estimate { core: self.core.into(), total: execution.cycles(..), mispredictions, fetch_misses }))
    }

    /// The mnemonics that the model has no times for. `llvm-mca` names one at a time.
    fn lacking(&self, execution: &Execution, texts: &Disassembly) -> Result<BTreeSet<String>, Failure> {
        let all = execution.insts.values().filter_map(|inst| modelled(inst.word, texts));
        let mut examples: BTreeMap<_, _> = all.map(|text| (mnemonic(text), text)).collect();
        let mut lacking = BTreeSet::new();
        loop {
            let lines: Vec<_> = examples.values().copied().chain([STAND_IN]).collect();
            let Err(failure) = self.workplace.filter(&mut self.command()?, &lines.join("\n")) else {
                return Ok(lacking);
            };
            let named = failure.messages.split_once("note: instruction:").map(|(_, text)| mnemonic(text));
            match named.and_then(|name| examples.remove_entry(name)) {
                Some((name, _)) => lacking.insert(name.into()),
                None => return Err(failure),
            };
        }
    }

    /// The cycle in which each line retires.
    fn retirements(&self, lines: &[&str]) -> Result<Vec<u64>, Failure> {
        let mut mca = self.command()?;
        let json =
            self.workplace.filter(mca.args(["-timeline", "-timeline-max-cycles=0", "-json"]), &lines.join("\n"))?;
        let Analysis { code_regions: [region] } = serde_json::from_str(&json)?;
        let times = region.timeline_view.timeline_info;
        if times.len() != lines.len() {
            return Err(Failure::new(Status::Failed, "llvm-mca timed other instructions than it was given"));
        }
        Ok(times.into_iter().map(|times| times.cycle_retired).collect())
    }
}

/// The instructions of a stretch, after one with no address that restores its vector type.
fn with_vector_type(stretch: &Stretch) -> impl Iterator<Item = (Option<u64>, Word)> {
    let own = stretch.insts.iter().map(|&(address, word)| (Some(address), word));
    stretch.vector_type.map(|word| (None, word)).into_iter().chain(own)
}

/// What `llvm-mca` is given for an instruction.
fn modelled(word: Word, texts: &Disassembly) -> Option<&str> {
    match word.flow() {
        // It would guess at the time of the callee, whose code follows.
        Flow::Jump { .. } | Flow::SystemCall => Some("j 0"),
        Flow::Indirect { link, .. } if link != ZERO => Some("j 0"),
        // No model has a time for a fence.
        _ if word.opcode() == opcode::MISC_MEM => Some(STAND_IN),
        _ => texts.text(word),
    }
}
