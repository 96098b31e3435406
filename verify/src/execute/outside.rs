//! The functions that a module calls and does not define, made up so that each run meets the same ones.
//!
//! Each looks at its arguments and at the start of the data, flips a bit in a variable and in the slots whose addresses
//! it has been given, and returns random results. The first run writes a [`Script`] of its calls, and the others follow
//! it: that is how a run of machine code knows the source types of a call.

use std::sync::Arc;

use eggress_ir::target::Xlen;
use eggress_ir::typed::{Call, Effects, Tail};
use eggress_ir::{Symbol, Type};
use hashbrown::HashMap;

use super::memory::Memory;
use super::{Image, Stop};
use crate::Dice;
use crate::meaning::{Datum, read_bits};

/// How much of the data each call looks at. All of it is compared at the end.
const WATCHED_BYTES: usize = 512;

/// How many of the latest escaped slots a call touches.
const TOUCHED_SLOTS: usize = 4;

#[derive(Clone)]
struct Cue {
    callee: Symbol,
    call: Arc<Call>,
    /// Which of the words passed so far it takes as pointers.
    touches: Vec<usize>,
    throws: bool,
}

#[derive(Clone, Default)]
pub struct Script {
    cues: Vec<Cue>,
    /// The functions that write nothing. Their calls may be dropped or merged, so they are not cues.
    pure: HashMap<Symbol, Arc<Call>>,
}

impl Script {
    pub fn callee(&self, call: usize) -> &Symbol {
        &self.cues[call].callee
    }

    pub fn calls(&self) -> usize {
        self.cues.len()
    }
}

/// Which part of a run some bytes record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Argument { call: usize, index: usize },
    Pointee { call: usize },
    DataAtCall { call: usize },
    Result,
    Data,
}

/// All that can be seen of a run from outside.
pub type Trace = Vec<(Part, Image)>;

/// The address of an exception, and its selector.
pub type Exception = [u64; 2];

/// Random values, among which a word is often a pointer into the `heap`, if there is one.
#[derive(Clone, Copy)]
pub struct Values {
    pub seed: u64,
    pub xlen: Xlen,
    pub heap: Option<(u64, u64)>,
}

impl Values {
    pub fn image(self, ty: &Type, dice: &mut Dice) -> Image {
        let mut image = vec![0; ty.size() as usize];
        let value = Datum::build(ty, 0, &mut |ty, _| match self.heap {
            Some((start, size)) if *ty == self.xlen.word() && dice.percent(60) => {
                Datum::Narrow(start + (dice.below(size / 2) & !15))
            }
            Some(_) if ty.is_int() && dice.percent(70) => Datum::from_bits(dice.below(9).into(), ty),
            _ => Datum::random(ty, dice),
        });
        value.encode(ty, &mut image);
        image
    }
}

pub struct Outside<'s> {
    values: Values,
    following: Option<&'s Script>,
    /// The script so far.
    pub script: Script,
    pub trace: Trace,
    words: Vec<u64>,
    /// Which of `words` point into slots that still exist.
    escaped: Vec<usize>,
}

impl<'s> Outside<'s> {
    pub fn new(values: Values, following: Option<&'s Script>) -> Self {
        let (script, trace, words, escaped) = Default::default();
        Self { values, following, script, trace, words, escaped }
    }

    pub fn see(&mut self, part: Part, bytes: Image) {
        self.trace.push((part, bytes));
    }

    /// Forgets the slots that are gone, or whose lifetime has ended.
    pub fn forget_dead_slots(&mut self, memory: &Memory) {
        self.escaped.retain(|&word| memory.is_valid(self.words[word], 1, true));
    }

    /// The next call, as the source made it.
    pub fn describe(&self, callee: &Symbol, site: &dyn Fn() -> Arc<Call>) -> Result<Arc<Call>, Stop> {
        let Some(script) = self.following else { return Ok(site()) };
        let next = script.cues.get(self.script.calls()).filter(|cue| cue.callee == *callee);
        let call = next.map(|cue| &cue.call).or_else(|| script.pure.get(callee));
        let number = self.script.calls();
        call.cloned().ok_or_else(|| Stop::Broken(format!("call {number} is of `{callee}`, and in the source is not")))
    }

    pub fn call(
        &mut self,
        memory: &mut Memory,
        callee: &Symbol,
        call: &Arc<Call>,
        args: Vec<Image>,
        may_throw: bool,
    ) -> Result<Result<Vec<Image>, Exception>, Stop> {
        let (values, space) = (self.values, memory.space);
        let words = call.signature.params.iter().zip(&args).filter(|(param, _)| param.ty == space.xlen.word());
        let words = words.map(|(_, image)| read_bits(image, 0, space.xlen.bits()));
        let results =
            |mut dice: Dice| call.signature.results.iter().map(|result| values.image(&result.ty, &mut dice)).collect();
        if call.effects != Effects::Writes {
            self.script.pure.insert(callee.clone(), call.clone());
            return Ok(Ok(results(Dice::keyed((
                callee,
                words.filter(|&word| !space.is_stack(word)).collect::<Vec<_>>(),
            )))));
        }
        for word in words {
            self.escaped.extend((space.is_stack(word) && memory.is_valid(word, 1, true)).then_some(self.words.len()));
            self.words.push(word);
        }
        let number = self.script.calls();
        let mut dice = Dice::keyed((values.seed, number));
        let throws = dice.percent(30) && may_throw;
        let cue = self.following.and_then(|script| script.cues.get(number)).cloned().unwrap_or_else(|| {
            let reach = if call.tail == Tail::No { TOUCHED_SLOTS } else { 0 };
            let touches = self.escaped.iter().rev().take(reach).copied().collect();
            Cue { callee: callee.clone(), call: call.clone(), touches, throws }
        });
        args.into_iter().enumerate().for_each(|(index, arg)| self.see(Part::Argument { call: number, index }, arg));
        self.see(Part::DataAtCall { call: number }, memory.data[..memory.data.len().min(WATCHED_BYTES)].to_vec());
        let variables = memory.variables().count() as u64;
        let variable = memory.variables().nth(dice.below(variables.max(1)) as usize).map(|range| range.start);
        for pointer in cue.touches.iter().map(|&word| self.words[word]).chain(variable) {
            let byte = memory.load(pointer, 1)?;
            self.trace.push((Part::Pointee { call: number }, vec![byte as u8]));
            memory.store(pointer, 1, byte ^ 1)?;
        }
        let outcome = if cue.throws { Err([space.wrap(dice.word()), dice.below(3)]) } else { Ok(results(dice)) };
        self.script.cues.push(cue);
        Ok(outcome)
    }
}
