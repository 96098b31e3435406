//! What a function does on one input, as the measure for what each stage makes of it.
//!
//! The source runs twice, with zeros and with ones for [junk](Junk). The bits on which the two agree are what the program
//! defines, and compiled code must give the same. So padding is not compared, and needs no bookkeeping.

use eggress_ir::typed::Signature;
use eggress_ir::{Module, Type};

use super::memory::{AddressSpace, Bounds, Junk};
use super::outside::{Outside, Part, Script, Trace, Values};
use super::world::World;
use super::{Image, Stop, VectorMachine, signature_of, undefined};
use crate::Dice;
use crate::meaning::read_bits;

/// The source gets this many instructions. A longer run is given up, as random arguments often make endless loops.
const SOURCE_STEPS: u64 = 20_000;

/// Leaves room for each instruction of the source to become a long loop, as a wide division does.
const COMPILED_STEPS: u64 = 20_000_000;

/// Room for a few large structs.
const HEAP_BYTES: u64 = 8192;

/// How many other kinds of junk a difference must survive before it is blamed on the compiler.
const SECOND_OPINIONS: u64 = 8;

/// What a run is given.
#[derive(Clone, Copy, Debug)]
pub struct Inputs {
    /// Chooses the arguments, the vector registers' length, and what the functions outside the module return.
    pub seed: u64,
    /// Makes many words pointers into a heap of more such words, for functions that expect pointers.
    pub pointers: bool,
}

/// How compiled code departs from its source.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Difference {
    /// It did not return.
    #[error("{0}")]
    Stopped(Stop),
    /// It makes another number of calls.
    #[error("it makes {found} calls, and the source {expected}")]
    Calls {
        /// The source's.
        expected: usize,
        /// Its own.
        found: usize,
    },
    /// It gives other bytes.
    #[error("{what}, from byte {offset} on, is {found:02x?} and should be {expected:02x?}")]
    Bytes {
        /// Where they are seen.
        what: String,
        /// The offset of the first word that differs.
        offset: usize,
        /// That word in the source.
        expected: Vec<u8>,
        /// That word in the compiled code.
        found: Vec<u8>,
    },
}

/// What the source does on one input.
pub struct Oracle<'m> {
    source: &'m Module,
    function: usize,
    signature: Signature,
    inputs: Inputs,
    script: Script,
    /// The traces with zeros and with ones for junk.
    traces: [Trace; 2],
    depends_on_fusion: bool,
}

/// What can be seen of one run.
struct Observation {
    trace: Trace,
    script: Script,
    depends_on_fusion: bool,
}

impl<'m> Oracle<'m> {
    /// Runs the module's function with this index. It fails if the program does not define what happens.
    pub fn new(source: &'m Module, function: usize, inputs: Inputs) -> Result<Self, Stop> {
        let signature = signature_of(&source.functions[function]);
        let (script, traces) = Default::default();
        let oracle = Self { source, function, signature, inputs, script, traces, depends_on_fusion: false };
        let zeros = oracle.observe(source, Junk::Zeros, None)?;
        let ones = oracle.observe(source, Junk::Ones, Some(&zeros.script))?;
        if zeros.trace.len() != ones.trace.len() {
            return undefined("the calls depend on uninitialised memory or on an address");
        }
        let Observation { trace, script, depends_on_fusion } = zeros;
        Ok(Self { script, traces: [trace, ones.trace], depends_on_fusion, ..oracle })
    }

    /// Runs the same function of `compiled`, a later stage of the source.
    pub fn check(&self, compiled: &Module) -> Result<(), Difference> {
        self.compare(compiled, self.inputs.seed)
    }

    /// Compares what another run left in the module's last variable, which must fill whole words.
    pub fn check_last_variable(&self, found: &[u8]) -> Result<(), Difference> {
        let size = self.source.globals.last().map_or(0, |global| global.ty.size() as usize);
        let [zeros, ones] = [0, 1].map(|run| {
            let (_, data) = self.traces[run].last().expect("a trace ends with the data");
            &data[data.len() - size..]
        });
        let is_wrong = |&byte: &usize| {
            found.get(byte).is_none_or(|found| (found ^ zeros[byte]) & !(zeros[byte] ^ ones[byte]) != 0)
        };
        let Some(offset) = (0..size).find(is_wrong).map(|byte| byte & !7) else { return Ok(()) };
        let word = |bytes: &[u8]| bytes.iter().skip(offset).take(8).copied().collect();
        Err(Difference::Bytes {
            what: "the dump of the variables".into(),
            offset,
            expected: word(zeros),
            found: word(found),
        })
    }

    /// Whether the source itself always passes [`check`](Self::check). If not, it computes with junk or addresses.
    pub fn is_reliable(&self) -> bool {
        (0..SECOND_OPINIONS).all(|junk| self.compare(self.source, junk).is_ok())
    }

    /// Whether the source rounded a product that compiled code may fuse with a sum, and so get other results.
    pub fn depends_on_fusion(&self) -> bool {
        self.depends_on_fusion
    }

    fn observe(&self, module: &Module, junk: Junk, script: Option<&Script>) -> Result<Observation, Stop> {
        let is_source = std::ptr::eq(module, self.source);
        let steps = if is_source { SOURCE_STEPS } else { COMPILED_STEPS };
        let mut world = World::new(module, junk, steps, VectorMachine::for_seed(self.inputs.seed))?;
        world.undef_is_junk = is_source;
        world.memory.bounds = if is_source { Bounds::Exact } else { Bounds::Words };
        world.memory.may_read_dead_slots = !is_source;
        let (mut dice, xlen) = (Dice::new(self.inputs.seed), module.target.xlen());
        let mut values = Values { seed: self.inputs.seed, xlen, heap: None };
        if self.inputs.pointers {
            let heap = world.memory.define(HEAP_BYTES, 16, true)?;
            values.heap = Some((heap, HEAP_BYTES));
            world.memory.write(heap, &values.image(&Type::array(xlen.word(), HEAP_BYTES / xlen.bytes()), &mut dice))?;
        }
        world.outside = Some(Outside::new(values, script));
        let args: Vec<Image> = self.signature.params.iter().map(|param| values.image(&param.ty, &mut dice)).collect();
        let results = world.enter(&module.functions[self.function], &self.signature, &args)?;
        let mut outside = world.outside.take().expect("it was set above");
        results.into_iter().for_each(|result| outside.see(Part::Result, result));
        outside.see(Part::Data, world.memory.data);
        Ok(Observation { trace: outside.trace, script: outside.script, depends_on_fusion: world.depends_on_fusion })
    }

    fn compare(&self, module: &Module, junk: u64) -> Result<(), Difference> {
        let Observation { trace, script, .. } =
            self.observe(module, Junk::random(junk), Some(&self.script)).map_err(Difference::Stopped)?;
        if script.calls() != self.script.calls() {
            return Err(Difference::Calls { expected: self.script.calls(), found: script.calls() });
        }
        let space = AddressSpace::new(module.target.xlen());
        for (((part, zeros), (_, ones)), (_, found)) in self.traces[0].iter().zip(&self.traces[1]).zip(&trace) {
            // The stack lies differently at each stage, so all addresses in it are alike.
            let points_to_stack = |bytes: &Image, byte: usize| {
                let word = bytes.chunks_exact(space.xlen.bytes() as usize).nth(byte / space.xlen.bytes() as usize);
                word.is_some_and(|word| space.is_stack(read_bits(word, 0, space.xlen.bits())))
            };
            let wrong = |&byte: &usize| {
                found.get(byte).is_none_or(|found| (found ^ zeros[byte]) & !(zeros[byte] ^ ones[byte]) != 0)
                    && ![zeros, ones, found].iter().all(|bytes| points_to_stack(bytes, byte))
            };
            if let Some(offset) = (0..zeros.len()).find(wrong).map(|byte| byte & !7) {
                let word = |bytes: &Image| bytes.iter().skip(offset).take(8).copied().collect();
                return Err(Difference::Bytes {
                    what: self.name(*part),
                    offset,
                    expected: word(zeros),
                    found: word(found),
                });
            }
        }
        Ok(())
    }

    fn name(&self, part: Part) -> String {
        let at = |call| format!("call {call}, of `{}`", self.script.callee(call));
        match part {
            Part::Argument { call, index } => format!("argument {index} of {}", at(call)),
            Part::Pointee { call } => format!("a variable or an escaped slot at {}", at(call)),
            Part::DataAtCall { call } => format!("the data at {}", at(call)),
            Part::Result => "the result".into(),
            Part::Data => "the data at the end".into(),
        }
    }
}
