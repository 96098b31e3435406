//! The calling convention: signatures come to hold only what a register holds, each in its place.
//!
//! Parameters, calls and returns state their needs as `Slice`, `Assemble`, `Widen` and `Narrow` nodes. The splitting
//! and the extension are then rewrites (`aggregates.rules` and `arguments.rules`), in the same saturation as promotion.

pub(crate) mod classify;

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use egg::Id;
use eggress_ir::typed::{Access, Call, Function, Inst, Op, SlotData, Tail};
use eggress_ir::{Block, ENTRY, Type};

use crate::Error;
use crate::graph::{Body, Graph, Ids, Kind, Lowering};
use classify::{Classification, Item, Mode};

pub struct CallConv<'f> {
    function: &'f Function,
    own: Classification,
    /// The caller's buffer for the result.
    buffer: Option<Id>,
    /// The calls whose results arrive as a block's parameters.
    invokes: SecondaryMap<Block, Option<Site>>,
}

/// How the copies of what is passed by reference are read and written. In `legalize` the accesses must be legal too.
#[derive(Clone, Copy)]
pub struct Copies {
    pub load: fn(&mut Body, Id, &Type, Access) -> Id,
    pub store: fn(&mut Body, Id, Id, Access),
}

const WHOLE: Copies = Copies {
    load: |body, address, ty, access| body.effect(Op::Load(access), &[address], std::slice::from_ref(ty))[0],
    store: |body, address, value, access| drop(body.effect(Op::Store(access), &[address, value], &[])),
};

/// A call whose arguments are lowered.
#[derive(Clone)]
struct Site {
    copies: Copies,
    class: Classification,
    call: Arc<Call>,
    args: Vec<Id>,
}

impl<'f> CallConv<'f> {
    pub fn new(function: &'f Function) -> Self {
        Self {
            function,
            own: Classification::new(&function.signature, function.target),
            buffer: None,
            invokes: SecondaryMap::new(),
        }
    }
}

impl Lowering for CallConv<'_> {
    fn params(&mut self, body: &mut Body, types: &[Type]) -> Vec<Id> {
        if let Some(site) = self.invokes[body.block].take() {
            let carriers: Ids = site.result_types().into_iter().map(|ty| body.param(ty)).collect();
            return site.result(body, &carriers).to_vec();
        }
        if body.block != ENTRY {
            return types.iter().map(|ty| body.param(ty.clone())).collect();
        }
        body.signature = self.own.lowered.clone();
        let carriers: Vec<Id> = self.own.lowered.params.iter().map(|param| body.param(param.ty.clone())).collect();
        let mut carriers = carriers.into_iter();
        self.buffer = self.own.buffer().and_then(|_| carriers.next());
        self.own.params.iter().zip(types).map(|(items, ty)| receive(body, WHOLE, items, &mut carriers, ty)).collect()
    }

    fn inst(&mut self, body: &mut Body, inst: &Inst, args: &[Id], results: &[Type]) -> Result<Ids, Error> {
        if body.block == ENTRY && inst.op.is_terminator() {
            self.own.check()?;
        }
        Ok(match &inst.op {
            Op::Call(call) => lower_call(body, WHOLE, call, args)?,
            Op::Invoke(call, landing) => {
                let site = Site::new(body, WHOLE, call, args)?;
                body.effect(Op::Invoke(site.call.clone(), landing.clone()), &site.args, &[]);
                self.invokes[self.function.blocks[body.block].edges[0].target] = Some(site);
                Ids::new()
            }
            Op::Return => {
                let carriers = match (&self.own.result, self.buffer) {
                    (Some((ty, _)), Some(buffer)) => {
                        body.effect(Op::Store(Access::aligned(ty.align())), &[buffer, args[0]], &[]);
                        Vec::new()
                    }
                    (result, _) => result
                        .iter()
                        .flat_map(|result| &result.1)
                        .map(|item| send(body, WHOLE, item, args[0]))
                        .collect(),
                };
                body.effect(Op::Return, &carriers, &[])
            }
            op => body.inst(op.clone(), args, results),
        })
    }
}

/// Appends a call. `args` starts with the callee.
pub fn lower_call(body: &mut Body, copies: Copies, call: &Call, args: &[Id]) -> Result<Ids, Error> {
    let site = Site::new(body, copies, call, args)?;
    let carriers = body.effect(Op::Call(site.call.clone()), &site.args, &site.result_types());
    Ok(site.result(body, &carriers))
}

impl Site {
    fn new(body: &mut Body, copies: Copies, call: &Call, args: &[Id]) -> Result<Self, Error> {
        let class = Classification::new(&call.signature, body.target());
        class.check()?;
        let mut lowered = vec![args[0]];
        lowered.extend(class.buffer().map(|ty| temporary(body, ty)));
        for (items, &arg) in class.params.iter().zip(&args[1..]) {
            lowered.extend(items.iter().map(|item| send(body, copies, item, arg)));
        }
        let needs_frame = class.buffer().is_some() || class.params.iter().flatten().any(Item::is_indirect);
        if needs_frame && call.tail == Tail::Must {
            return Err(Error::Unsupported("a `musttail` call whose argument or result is passed by reference".into()));
        }
        let tail = if needs_frame { Tail::No } else { call.tail };
        let effects = if needs_frame { Default::default() } else { call.effects };
        let call = Arc::new(Call { signature: class.lowered.clone(), tail, effects, ..*call });
        Ok(Self { copies, class, call, args: lowered })
    }

    fn result_types(&self) -> Vec<Type> {
        self.call.signature.results.iter().map(|result| result.ty.clone()).collect()
    }

    fn result(&self, body: &mut Body, carriers: &[Id]) -> Ids {
        let carriers = if self.class.buffer().is_some() { &self.args[1..2] } else { carriers };
        self.class
            .result
            .iter()
            .map(|(ty, items)| receive(body, self.copies, items, &mut carriers.iter().copied(), ty))
            .collect()
    }
}

fn temporary(body: &mut Body, ty: &Type) -> Id {
    let slot = body.slots.push(SlotData::new(ty.size(), ty.align()));
    body.slot_address(slot)
}

/// The carrier of one part of a value.
fn send(body: &mut Body, copies: Copies, item: &Item, value: Id) -> Id {
    let mut part = body.slice(value, item.bit, item.ty.clone());
    match item.mode {
        Mode::Direct(_) if item.ty == item.param.ty => return part,
        Mode::Direct(extension) => return body.add(Kind::Widen(extension), item.param.ty.clone(), &[part]),
        Mode::Reference => {}
        Mode::Cells => {
            let cells = Type::array(body.word_type(), item.ty.member_count());
            part = map_lanes(body, part, cells);
        }
    }
    let ty = body.ty(part).clone();
    let copy = temporary(body, &ty);
    (copies.store)(body, copy, part, Access::aligned(ty.align()));
    copy
}

/// A value from the carriers of its parts.
fn receive(body: &mut Body, copies: Copies, items: &[Item], carriers: &mut impl Iterator<Item = Id>, ty: &Type) -> Id {
    let word = body.word_type();
    let mut part = |(item, carrier): (&Item, Id)| {
        // A caller need not align a copy beyond the stack's own alignment; LLVM's wide integers get only 8.
        let mut load = |ty: Type| (copies.load)(body, carrier, &ty, Access::aligned(ty.align().min(8)));
        let part = match item.mode {
            Mode::Direct(_) if item.ty == item.param.ty => carrier,
            Mode::Direct(extension) => body.add(Kind::Narrow(extension), item.ty.clone(), &[carrier]),
            Mode::Reference => load(item.ty.clone()),
            Mode::Cells => {
                let cells = load(Type::array(word.clone(), item.ty.member_count()));
                map_lanes(body, cells, item.ty.clone())
            }
        };
        (part, item.bit)
    };
    let pieces: Vec<_> = items.iter().zip(carriers).map(&mut part).collect();
    body.assemble(&pieces, ty.clone())
}

/// Resizes each integer of an aggregate to that of another.
fn map_lanes(graph: &mut Graph, lanes: Id, ty: Type) -> Id {
    let resize = |(index, (lane, _)): (usize, (Type, u64))| {
        let old = graph.extract(lanes, index as u32);
        graph.resize(old, lane.bits().expect("a lane is an integer"), false)
    };
    let members: Ids = ty.members().enumerate().map(resize).collect();
    graph.op(Op::Pack, ty, &members)
}
