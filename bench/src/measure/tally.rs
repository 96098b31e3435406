//! Follows a run from block to block, and keeps what each instruction did.

use std::collections::BTreeMap;
use std::ops::RangeBounds;

use super::decode::{Counts, Flow, RA, Word, opcode};
use super::front_end::{Cache, Predictor};
use super::image::Image;
use super::sample::{Sampler, Stretch, last_vector_type};

/// One run of a program.
pub struct Execution {
    /// By address.
    pub insts: BTreeMap<u64, Executed>,
    pub stretches: Vec<Stretch>,
}

pub struct Executed {
    pub word: Word,
    pub runs: u64,
    pub mispredictions: u64,
    pub fetch_misses: u64,
    /// Of all its runs, once they are [estimated](super::cycles).
    pub cycles: f64,
}

impl Execution {
    pub fn counts(&self, addresses: impl RangeBounds<u64>) -> Counts {
        self.insts.range(addresses).map(|(_, inst)| Counts::of(inst.word, inst.runs)).sum()
    }

    pub fn cycles(&self, addresses: impl RangeBounds<u64>) -> u64 {
        self.insts.range(addresses).map(|(_, inst)| inst.cycles).sum::<f64>().round() as u64
    }
}

#[derive(Clone, Copy)]
pub struct BlockId(u32);

/// Instructions that always run together. Blocks may overlap.
struct Block {
    insts: Vec<(u64, Word)>,
    start: u64,
    end: u64,
    guess: Guess,
    vector_type: Option<Word>,
    runs: u64,
    mispredictions: u64,
    fetch_misses: u64,
}

/// What a processor must guess at a block's end.
enum Guess {
    Nothing,
    Direction,
    Target,
}

pub struct Tally<'a> {
    image: &'a Image<'a>,
    blocks: Vec<Block>,
    previous: Option<BlockId>,
    executed: u64,
    vector_type: Option<Word>,
    predictor: Predictor,
    cache: Cache,
    sampler: Sampler,
}

impl<'a> Tally<'a> {
    pub fn new(image: &'a Image<'a>) -> Self {
        let (predictor, cache, sampler) = (Predictor::new(), Cache::new(), Sampler::new());
        Self { image, blocks: Vec::new(), previous: None, executed: 0, vector_type: None, predictor, cache, sampler }
    }

    /// The block from `start` to the next jump, or of `limit` instructions. Outside the file's code it is empty.
    pub fn define(&mut self, start: u64, limit: usize) -> BlockId {
        let mut insts = Vec::new();
        for (address, word) in self.image.words(start).take(limit) {
            insts.push((address, word));
            if word.flow() != Flow::Next {
                break;
            }
        }
        let guess = match insts[..] {
            // A far call or jump, whose target is fixed.
            [.., (_, upper), (_, last)] if upper.opcode() == opcode::AUIPC && last.opcode() == opcode::JALR => {
                Guess::Nothing
            }
            [.., (_, last)] => match last.flow() {
                Flow::Branch { .. } => Guess::Direction,
                // Returns are predicted by a stack of their own, which is seldom wrong.
                Flow::Indirect { base, .. } if base != RA => Guess::Target,
                _ => Guess::Nothing,
            },
            [] => Guess::Nothing,
        };
        let end = insts.last().map_or(start, |(address, word)| address + word.bytes());
        let vector_type = last_vector_type(&insts);
        self.blocks.push(Block { insts, start, end, guess, vector_type, runs: 0, mispredictions: 0, fetch_misses: 0 });
        BlockId(self.blocks.len() as u32 - 1)
    }

    pub fn enter(&mut self, id: BlockId) {
        let start = self.blocks[id.0 as usize].start;
        if let Some(BlockId(previous)) = self.previous.replace(id) {
            let from = &mut self.blocks[previous as usize];
            from.mispredictions += u64::from(match from.guess {
                Guess::Nothing => false,
                Guess::Direction => self.predictor.misses_branch(from.end, start != from.end),
                Guess::Target => self.predictor.misses_jump(from.end, start),
            });
        }
        let block = &mut self.blocks[id.0 as usize];
        block.runs += 1;
        block.fetch_misses += self.cache.fetch(start, block.end);
        self.sampler.see(self.executed, &block.insts, self.vector_type);
        self.executed += block.insts.len() as u64;
        self.vector_type = block.vector_type.or(self.vector_type);
    }

    /// A block's misses in the cache go to its first instruction, and its mispredictions to its last.
    pub fn finish(self) -> Execution {
        let mut insts = BTreeMap::new();
        for block in self.blocks.iter().filter(|block| block.runs > 0) {
            for &(address, word) in &block.insts {
                let unseen = Executed { word, runs: 0, mispredictions: 0, fetch_misses: 0, cycles: 0.0 };
                let inst = insts.entry(address).or_insert(unseen);
                inst.runs += block.runs;
                inst.fetch_misses += if address == block.start { block.fetch_misses } else { 0 };
                inst.mispredictions += if address + word.bytes() == block.end { block.mispredictions } else { 0 };
            }
        }
        Execution { insts, stretches: self.sampler.finish() }
    }
}
