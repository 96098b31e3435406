//! Lays a module's small variables out side by side, so that one register reaches them all.
//!
//! A pool is a private variable with a field for each. Their names stay, as aliases, so whatever else refers to them is
//! unchanged.

use eggress_ir::typed::{Calc, Inst, Op};
use eggress_ir::{
    Alias, Body, Constant, Field, Global, Linkage, Module, Pass, Placement, RecordSpec, Symbol, SymbolInfo, Type,
};
use hashbrown::{HashMap, HashSet};

use crate::flow::expand;

/// No variable starts further into its pool than a load's offset reaches.
const REACH: u64 = 2048;

/// Variables of one kind share a section.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Zero,
    Data,
    Constant,
}

/// The module's half of `expand`. It does nothing if any function has been through a pass.
pub fn pool_globals(module: &mut Module) {
    if module.functions.iter().any(|function| Pass::ALL.iter().any(|&pass| function.header.passes.contains(pass))) {
        return;
    }
    let mut addressed = HashSet::new();
    for function in &module.functions {
        let Body::Typed(body) = &function.body else { return };
        addressed.extend(body.insts().filter_map(address).cloned());
    }
    // These must name a definition, and not another alias.
    let placements = module.globals.iter().map(|global| &global.placement);
    let placements = placements.chain(module.functions.iter().map(|function| &function.header.placement));
    let associated = placements.filter_map(|placement| placement.associated.as_ref());
    for symbol in associated.chain(module.aliases.iter().map(|alias| &alias.target)) {
        addressed.remove(symbol);
    }
    let small_data = module.target.small_data.into();
    let is_wanted = |global: &Global| addressed.contains(&global.symbol) && can_move(global, small_data);
    let mut members: Vec<usize> = (0..module.globals.len()).filter(|&at| is_wanted(&module.globals[at])).collect();
    members.sort_by_cached_key(|&at| (kind(&module.globals[at]), module.globals[at].ty.size()));

    let (mut pools, mut places) = (Vec::new(), HashMap::new());
    let mut names = free_names(module);
    for same in members.chunk_by(|&a, &b| kind(&module.globals[a]) == kind(&module.globals[b])) {
        let mut rest = same.iter().map(|&at| &module.globals[at]).peekable();
        while rest.peek().is_some() {
            let (mut end, mut placed) = (0u64, Vec::new());
            while let Some(global) = rest.next_if(|global| end.next_multiple_of(align(global)) < REACH) {
                let start = end.next_multiple_of(align(global));
                placed.push((global, start));
                end = start + global.ty.size();
            }
            if placed.len() > 1 {
                let pool = pool(names.next().expect("there is no end of names"), &placed);
                for (global, start) in placed {
                    let (symbol, size) = (global.symbol.clone(), Some(global.ty.size()));
                    let (target, offset) = (pool.symbol.clone(), start as i64);
                    places.insert(symbol.clone(), (target.clone(), offset));
                    module.aliases.push(Alias { symbol, target, offset, size, indirect: false });
                }
                pools.push(pool);
            }
        }
    }
    module.globals.retain(|global| !places.contains_key(&global.symbol));
    module.globals.extend(pools);
    for function in &mut module.functions {
        let Body::Typed(body) = &mut function.body else { continue };
        let place = |inst: &Inst| address(inst).and_then(|symbol| places.get(symbol));
        expand(
            body,
            |_, inst| place(inst).is_some(),
            |builder, inst, _| {
                let (pool, offset) = place(inst).expect("it was picked for its place");
                let base = builder.value(Op::Address(pool.clone()), &[], builder.word_type());
                vec![builder.calc_with(Calc::Add, base, *offset)]
            },
        );
    }
}

fn address(inst: &Inst) -> Option<&Symbol> {
    if let Op::Address(symbol) = &inst.op { Some(symbol) } else { None }
}

fn align(global: &Global) -> u64 {
    global.placement.align.unwrap_or_else(|| global.ty.align())
}

fn kind(global: &Global) -> Kind {
    match global.init {
        _ if global.constant => Kind::Constant,
        Constant::Zero | Constant::Bits(0) => Kind::Zero,
        _ => Kind::Data,
    }
}

/// Whether only this definition can be meant, and nothing asks for its place. The linker reaches small data from `gp`,
/// and merges private constants such as strings. One address would have a whole pool of constants relocated.
fn can_move(global: &Global, small_data: u64) -> bool {
    let Global { symbol, placement, .. } = global;
    let is_final = match symbol.linkage {
        Linkage::Internal => true,
        Linkage::External => symbol.dso_local && !symbol.local_alias,
        Linkage::Private | Linkage::Weak | Linkage::Common => false,
    };
    is_final
        && symbol.tls.is_none()
        && *placement == Placement { align: placement.align, ..Placement::default() }
        && (small_data + 1..=REACH).contains(&global.ty.size())
        && align(global) <= 16
        && !(global.constant && holds_address(&global.init))
}

fn holds_address(constant: &Constant) -> bool {
    match constant {
        Constant::Aggregate(members) => members.iter().any(holds_address),
        _ => matches!(constant, Constant::Address { .. } | Constant::Difference { .. }),
    }
}

/// Private symbols that the module does not have.
fn free_names(module: &Module) -> impl Iterator<Item = Symbol> + use<> {
    let defined = module.globals.iter().map(|global| &global.symbol);
    let defined = defined.chain(module.functions.iter().map(|function| &function.header.symbol));
    let all = defined.chain(module.aliases.iter().map(|alias| &alias.symbol)).chain(&module.declarations);
    let taken: HashSet<Symbol> = all.cloned().collect();
    let symbol = |number: usize| {
        let name = format!("pool.{number}").into_bytes();
        Symbol::new(SymbolInfo { name, linkage: Linkage::Private, dso_local: true, ..SymbolInfo::default() })
    };
    (0..).map(symbol).filter(move |symbol| !taken.contains(symbol))
}

/// One variable that holds these, each at its offset.
fn pool(symbol: Symbol, placed: &[(&Global, u64)]) -> Global {
    let (mut fields, mut members, mut end) = (Vec::new(), Vec::new(), 0);
    for &(global, start) in placed {
        if start > end {
            fields.push(Field::from(Type::array(Type::I8, start - end)));
            members.push(Constant::Zero);
        }
        fields.push(Field::from(global.ty.clone()));
        members.push(global.init.clone());
        end = start + global.ty.size();
    }
    Global {
        symbol,
        ty: Type::record(RecordSpec { fields, packed: true, ..RecordSpec::default() }),
        init: Constant::Aggregate(members),
        constant: placed[0].0.constant,
        mergeable: false,
        placement: Placement { align: placed.iter().map(|&(global, _)| align(global)).max(), ..Placement::default() },
    }
}
