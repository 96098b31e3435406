//! Memory promotion, of scalars and of aggregates alike.
//!
//! The [plan](plan) says which slots go. Their accesses then enter the e-graph as `Store` and `Load` nodes on
//! states, in place of skeleton instructions, and rewriting does the rest.

mod plan;

use egg::Id;
use eggress_ir::typed::{Inst, Op};
use eggress_ir::{ENTRY, Slot, Type};
use smallvec::smallvec;

pub use plan::Plan;

use crate::Error;
use crate::graph::{Body, Ids, Lowering};

/// Takes over the accesses to promoted slots, and leaves the rest to another lowering.
pub struct Promotion<'a> {
    pub plan: &'a Plan,
    pub inner: &'a mut dyn Lowering,
}

impl Lowering for Promotion<'_> {
    fn params(&mut self, body: &mut Body, types: &[Type]) -> Vec<Id> {
        if body.block == ENTRY {
            for (id, field) in self.plan.fields.iter() {
                body.context().states.writers[id] = field.writers.clone();
            }
        }
        self.inner.params(body, types)
    }

    fn inst(&mut self, body: &mut Body, inst: &Inst, args: &[Id], results: &[Type]) -> Result<Ids, Error> {
        let plan = self.plan;
        let address = |operand: usize| inst.args.get(operand).and_then(|&arg| plan.address(arg));
        let length = |body: &Body| body.constant(args[2]).expect("the plan admits only constant lengths") as u64;
        match (&inst.op, address(0), address(1)) {
            (Op::Load(_), Some(at), _) => return Ok(smallvec![plan.read(body, at, &results[0])]),
            (Op::Store(_), Some(at), _) => {
                let bytes = body.ty(args[1]).store_size();
                plan.write(body, at, bytes, |body, offset, ty| body.slice(args[1], offset * 8, ty.clone()));
            }
            (Op::MemSet(_), Some(at), _) => plan.write(body, at, length(body), |body, _, ty| {
                let bytes: Vec<_> = (0..ty.store_size()).map(|byte| (args[1], byte * 8)).collect();
                body.assemble(&bytes, ty.clone())
            }),
            (Op::MemCopy { .. }, Some(at), Some((slot, start))) => {
                plan.write(body, at, length(body), |body, offset, ty| plan.read(body, (slot, start + offset), ty));
            }
            (&Op::MemCopy { source, .. }, Some(at), None) => plan.write(body, at, length(body), |body, offset, ty| {
                let address = body.offset(args[1], offset);
                body.effect(Op::Load(source.at(offset)), &[address], std::slice::from_ref(ty))[0]
            }),
            (&Op::MemCopy { destination, .. }, None, Some((slot, start))) => {
                for id in plan.overlapping(slot, start, length(body)) {
                    let (field, block) = (&plan.fields[id], body.block);
                    let operands = [body.offset(args[0], field.offset - start), body.load_field(id, block, &field.ty)];
                    body.effect(Op::Store(destination.at(field.offset - start)), &operands, &[]);
                }
            }
            _ => return self.inner.inst(body, inst, args, results),
        }
        Ok(Ids::new())
    }
}

impl Plan {
    fn read(&self, body: &mut Body, (slot, offset): (Slot, u64), ty: &Type) -> Id {
        // A copy between slots that are cut differently may begin inside a field.
        let last_before = self.overlapping(slot, 0, offset).next_back();
        let straddling = last_before.filter(|&id| self.fields[id].offset + self.fields[id].ty.store_size() > offset);
        let (block, mut pieces) = (body.block, Vec::new());
        for id in straddling.into_iter().chain(self.overlapping(slot, offset, ty.store_size())) {
            let field = &self.fields[id];
            let mut value = body.load_field(id, block, &field.ty);
            if let Some(skipped) = offset.checked_sub(field.offset).filter(|&skipped| skipped > 0) {
                value = body.slice(value, skipped * 8, Type::Int((field.ty.store_size() - skipped) as u32 * 8));
            }
            pieces.push((value, field.offset.saturating_sub(offset) * 8));
        }
        body.assemble(&pieces, ty.clone())
    }

    /// `value` gives each field's new value from its offset in the range and its type. All are read before any is
    /// written, since a copy's source and destination may overlap.
    fn write(&self, body: &mut Body, at: (Slot, u64), bytes: u64, mut value: impl FnMut(&mut Body, u64, &Type) -> Id) {
        let fields = self.overlapping(at.0, at.1, bytes);
        let values: Vec<_> =
            fields.map(|id| (id, value(body, self.fields[id].offset - at.1, &self.fields[id].ty))).collect();
        let block = body.block;
        values.into_iter().for_each(|(id, value)| body.store_field(id, block, value));
    }
}
