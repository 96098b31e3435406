//! Which object each address is derived from. That is lost once addresses are sums, so it is noted as they are read.

use eggress_ir::typed::{Function, Op};
use eggress_ir::{Object, Symbol, Value};
use hashbrown::HashMap;

#[derive(Default)]
pub struct Provenance {
    objects: HashMap<Value, Object>,
    /// Each address, after one that it may be derived from.
    derivations: Vec<(Value, Value)>,
    globals: HashMap<Symbol, Object>,
    own_count: usize,
}

impl Provenance {
    pub fn argument(&mut self, address: Value) {
        self.objects.insert(address, Object::Argument);
    }

    pub fn own(&mut self, address: Value) {
        self.own_count += 1;
        self.objects.insert(address, u16::try_from(self.own_count).map_or(Object::Unknown, Object::Own));
    }

    pub fn global(&mut self, address: Value, variable: &Symbol) {
        let next = u16::try_from(self.globals.len() + 1).map_or(Object::Unknown, Object::Global);
        self.objects.insert(address, *self.globals.entry(variable.clone()).or_insert(next));
    }

    pub fn derive(&mut self, base: Value, address: Value) {
        self.derivations.extend((base != address).then_some((base, address)));
    }

    /// Gives each load and store its object, once the edges have their arguments.
    pub fn annotate(mut self, function: &mut Function) {
        for edge in function.blocks.values().flat_map(|block| &block.edges) {
            let passed = edge.args.iter().copied().zip(function.blocks[edge.target].params.iter().copied());
            self.derivations.extend(passed);
        }
        self.derivations.sort_unstable();
        let mut derived: Vec<Value> = self.derivations.iter().map(|&(_, address)| address).collect();
        derived.sort_unstable();
        // Objects flow from the addresses that are derived from none. Where two meet, neither is known.
        let mut work: Vec<Value> = self.derivations.iter().map(|&(base, _)| base).collect();
        work.dedup();
        work.retain(|base| derived.binary_search(base).is_err());
        while let Some(base) = work.pop() {
            let object = self.objects.get(&base).copied().unwrap_or_default();
            let first = self.derivations.partition_point(|derivation| derivation.0 < base);
            for &(_, address) in self.derivations[first..].iter().take_while(|derivation| derivation.0 == base) {
                let old = self.objects.get(&address).copied();
                let new = if old.is_none_or(|old| old == object) { object } else { Object::Unknown };
                if self.objects.insert(address, new) != Some(new) {
                    work.push(address);
                }
            }
        }
        for inst in function.blocks.values_mut().flat_map(|block| &mut block.insts) {
            if let Op::Load(access) | Op::Store(access) = &mut inst.op {
                access.aliasing.object = self.objects.get(&inst.args[0]).copied().unwrap_or_default();
            }
        }
    }
}
