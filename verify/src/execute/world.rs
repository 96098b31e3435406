//! What both executors share: a loaded module, and the way into and out of it.

use std::sync::Arc;

use eggress_ir::target::{Reg, Target};
use eggress_ir::typed::{Call, Param, Signature};
use eggress_ir::{Body, Constant, Function, Guard, Module, Pass, Symbol, Type};
use hashbrown::HashMap;

use super::convention::{Plan, Registers};
use super::library::Routine;
use super::memory::{Bounds, CODE_BYTES, Junk, Memory};
use super::outside::Outside;
use super::{Counts, Image, Stop, VectorMachine, interpreter, simulator, undefined};
use crate::Dice;
use crate::meaning::Datum;

#[derive(Clone)]
pub enum Callee<'m> {
    Defined(&'m Function),
    Elsewhere(Symbol),
}

pub struct World<'m> {
    pub target: Target,
    pub memory: Memory,
    /// `None` in a self-contained run.
    pub outside: Option<Outside<'m>>,
    pub counts: Counts,
    /// Undef is junk in the reference run. Compiled code may count on its being zero.
    pub undef_is_junk: bool,
    /// Whether the module has been through `legalize`, and so may count on what the machine does in place of poison.
    pub is_legal: bool,
    /// Whether a product was rounded that compiled code may fuse with a sum.
    pub depends_on_fusion: bool,
    steps_left: u64,
    addresses: HashMap<Symbol, u64>,
    code: HashMap<u64, Callee<'m>>,
}

/// Where the C library keeps the secret for canaries.
const USUAL_GUARD: &str = "__stack_chk_guard";

const CODE_ALIGNMENT: u64 = 16;

impl<'m> World<'m> {
    pub fn new(module: &'m Module, junk: Junk, steps: u64, vectors: VectorMachine) -> Result<Self, Stop> {
        let mut world = Self {
            target: module.target,
            memory: Memory::new(module.target.xlen(), junk),
            outside: None,
            counts: Counts::default(),
            undef_is_junk: false,
            is_legal: module.functions.iter().all(|function| function.header.passes.contains(Pass::Legalize)),
            depends_on_fusion: false,
            steps_left: steps,
            addresses: HashMap::new(),
            code: HashMap::new(),
        };
        world.memory.vectors = vectors;
        world.memory.has_vectors = module.functions.iter().any(|function| match &function.body {
            Body::Typed(body) => body.target.has_vectors(),
            Body::Machine(body) => body.target.has_vectors(),
        });
        let protectors = module.functions.iter().filter_map(|function| function.header.attributes.protector.as_ref());
        let guards = protectors.filter_map(|protector| match &protector.guard {
            Guard::Global(symbol) => Some(symbol.clone()),
            Guard::Thread(_) => None,
        });
        for guard in guards.chain([Symbol::external(USUAL_GUARD)]) {
            world.addresses.insert(guard, world.memory.space.thread_pointer);
        }
        for function in &module.functions {
            let address = world.address(&function.header.symbol);
            world.code.insert(address, Callee::Defined(function));
        }
        for global in &module.globals {
            let align = global.placement.align.unwrap_or(global.ty.align());
            let address = world.memory.define(global.ty.size(), align, !global.constant)?;
            world.addresses.insert(global.symbol.clone(), address);
        }
        for alias in module.aliases.iter().filter(|alias| !alias.indirect) {
            let address = world.memory.space.offset(world.address(&alias.target), alias.offset);
            world.addresses.insert(alias.symbol.clone(), address);
        }
        for global in &module.globals {
            let at = (world.address(&global.symbol) - world.memory.space.data_start) * 8;
            world.initialise(&global.ty, &global.init, at);
        }
        Ok(world)
    }

    /// Writes a constant at a bit offset in the data, which starts as zeros.
    fn initialise(&mut self, ty: &Type, constant: &Constant, at: u64) {
        let word = match (constant, ty) {
            (Constant::Zero, Type::DataMember(_)) => u64::MAX,
            (Constant::Zero, _) if !holds_data_member(ty) => return,
            (Constant::Zero, _) => {
                return ty.members().for_each(|(member, offset)| self.initialise(&member, constant, at + offset));
            }
            (Constant::Bytes(bytes), _) => {
                return self.memory.data[(at / 8) as usize..][..bytes.len()].copy_from_slice(bytes);
            }
            (Constant::Aggregate(parts), _) => {
                let pair = Type::array(self.target.word(), 2);
                let members = if matches!(ty, Type::Method(_)) { &pair } else { ty }.members().zip(parts);
                return members.for_each(|((member, offset), part)| self.initialise(&member, part, at + offset));
            }
            (Constant::Bits(bits), _) => *bits,
            (Constant::Address { symbol, offset }, _) => self.address(symbol).wrapping_add_signed(*offset),
            (Constant::Difference { symbol, base, offset }, _) => {
                self.address(symbol).wrapping_sub(self.address(base)).wrapping_add_signed(*offset)
            }
        };
        crate::meaning::write_bits(
            &mut self.memory.data,
            at,
            ty.bits().unwrap_or(self.target.xlen().bits()).min(64),
            word,
        );
    }

    /// A symbol that is no data is code. Its address goes by its name, so that it is the same at every stage.
    pub fn address(&mut self, symbol: &Symbol) -> u64 {
        *self.addresses.entry(symbol.clone()).or_insert_with(|| {
            let (mut dice, start) = (Dice::keyed(&symbol.name), self.memory.space.data_start - CODE_BYTES);
            let mut candidates = std::iter::repeat_with(|| start + (dice.below(CODE_BYTES) & !(CODE_ALIGNMENT - 1)));
            let address = candidates.find(|address| !self.code.contains_key(address)).expect("there is always another");
            self.code.insert(address, Callee::Elsewhere(symbol.clone()));
            address
        })
    }

    /// The edge of an indirect jump that leads to this address.
    pub fn edge_to(&mut self, labels: &[Symbol], address: u64) -> Result<usize, Stop> {
        let edge = labels.iter().position(|label| self.address(label) == address);
        edge.map_or_else(|| undefined(format!("a jump to {address:#x}, which is none of its labels")), Ok)
    }

    pub fn plan(&self, signature: &Signature) -> Result<Plan, Stop> {
        Plan::new(signature, self.target.abi)
    }

    pub fn routine(&self, symbol: &Symbol) -> Option<&'static Routine> {
        Routine::named(&symbol.name, self.target.xlen())
    }

    pub fn callee(&self, address: u64) -> Result<Callee<'m>, Stop> {
        self.code
            .get(&address)
            .cloned()
            .map_or_else(|| undefined(format!("a call of {address:#x}, which is no function")), Ok)
    }

    pub fn tick(&mut self) -> Result<(), Stop> {
        self.steps_left = self.steps_left.checked_sub(1).ok_or(Stop::Exhausted("steps"))?;
        Ok(())
    }

    /// A value as it lies in memory, with junk for its padding and its poison.
    pub fn image(&mut self, ty: &Type, value: &Datum) -> Image {
        let ty = &self.memory.vectors.concrete(ty);
        let mut image = vec![0; ty.size() as usize];
        self.memory.junk.fill(&mut image);
        value.encode(ty, &mut image);
        image
    }

    /// The values of parameters or results.
    pub fn decode(&self, params: &[Param], images: &[Image]) -> Vec<Datum> {
        let value = |(param, image): (&Param, &Image)| {
            Datum::decode(&self.memory.vectors.concrete(&param.ty), image, |_| false)
        };
        params.iter().zip(images).map(value).collect()
    }

    /// Calls `function`, whose signature in the source was `signature`, and gives its results.
    pub fn enter(&mut self, function: &'m Function, signature: &Signature, args: &[Image]) -> Result<Vec<Image>, Stop> {
        refuse_scalable(signature)?;
        if !function.header.passes.contains(Pass::CallConv) {
            return interpreter::call_with_values(self, function, args);
        }
        let plan = self.plan(signature)?;
        let sent = plan.send(&mut self.memory, args)?;
        let mut registers = sent.clone();
        match &function.body {
            Body::Typed(_) => interpreter::call_with_registers(self, function, &mut registers)?,
            Body::Machine(_) => {
                self.memory.bounds = Bounds::Frames;
                simulator::call(self, function, &mut registers)?;
            }
        }
        plan.results(&mut self.memory, &sent, &registers)
    }

    /// Calls a function that the module does not define, and says whether it threw. `site` describes the call, for
    /// when no earlier run has.
    pub fn call_elsewhere(
        &mut self,
        symbol: &Symbol,
        registers: &mut Registers,
        site: &dyn Fn() -> Arc<Call>,
        may_throw: bool,
    ) -> Result<bool, Stop> {
        if let Some(routine) = self.routine(symbol) {
            return routine.call(self.target, &mut self.memory, registers).map(|()| false);
        }
        let outside = self.outside.as_mut().ok_or_else(|| not_defined(symbol))?;
        let call = outside.describe(symbol, site)?;
        let plan = Plan::new(&call.signature, self.target.abi)?;
        let args = plan.arguments(&mut self.memory, registers)?;
        match outside.call(&mut self.memory, symbol, &call, args, may_throw)? {
            Ok(results) => plan.reply(&mut self.memory, registers, &results).map(|()| false),
            Err(exception) => {
                [registers[Reg::A0], registers[Reg::A1]] = exception;
                Ok(true)
            }
        }
    }
}

pub fn not_defined(symbol: &Symbol) -> Stop {
    Stop::Unsupported(format!("a call of `{symbol}`, which the module does not define"))
}

fn holds_data_member(ty: &Type) -> bool {
    match ty {
        Type::Array(items) => holds_data_member(&items.element),
        Type::Record(record) => record.spec.fields.iter().any(|field| holds_data_member(&field.ty)),
        _ => matches!(ty, Type::DataMember(_)),
    }
}

/// How those are passed is checked against clang's code, and not here.
pub fn refuse_scalable(signature: &Signature) -> Result<(), Stop> {
    let has_scalable = signature.params.iter().chain(&signature.results).any(|param| param.ty.holds_scalable());
    if has_scalable { Err(Stop::Unsupported("a vector that crosses the module's boundary".into())) } else { Ok(()) }
}
