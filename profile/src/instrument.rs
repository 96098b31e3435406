//! Adding the counters, and the destructor that writes them.

use std::sync::Arc;

use cranelift_entity::SecondaryMap;
use eggress_ir::target::Target;
use eggress_ir::typed::{self, Access, Builder, Calc, Op, Signature};
use eggress_ir::{
    Block, Body, Constant, Constructor, ENTRY, Edge, Function, Global, Header, Linkage, Module, Placement, Symbol,
    SymbolInfo, Type, Value,
};

use crate::file::{Table, WORD};
use crate::{as_read, branches, checksum, counter_count};

/// No name in C has a dot.
const TABLE: &str = "eggress.profile";

/// What the destructor calls.
const LIBRARY: [&str; 4] = ["fopen", "setbuf", "fwrite", "fclose"];

/// It runs after every destructor that a program may have.
const PRIORITY: u32 = 1;

/// Why a module cannot be instrumented.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// This function has been through a pass.
    #[error("cannot count the branches of @{0}, which has been through a pass")]
    Late(Symbol),
    /// This name, which the counting code needs, means something else in the module.
    #[error("cannot write a profile, because the module's own @{0} hides the C library's")]
    Hidden(Symbol),
}

/// Makes the program append this module's counts to the file at `path` when it exits. Doing so twice changes nothing.
pub fn instrument(module: &mut Module, path: &[u8]) -> Result<(), Refusal> {
    if module.functions.is_empty() || module.globals.iter().any(|global| global.symbol.name == TABLE.as_bytes()) {
        return Ok(());
    }
    if let Some(late) = module.functions.iter().find(|function| as_read(function).is_none()) {
        return Err(Refusal::Late(late.header.symbol.clone()));
    }
    let library = library(module)?;

    let (mut table, symbol) = (Table::new(module.functions.len()), local(TABLE));
    for Function { header, body } in &mut module.functions {
        let Body::Typed(body) = body else { unreachable!("it is as it was read") };
        let first = table.add(&header.symbol.name, checksum(body), counter_count(body));
        // It has no registers to spare.
        if !header.attributes.naked {
            add_counters(body, &symbol, first);
        }
    }

    let table = variable(symbol, table.0, false);
    let [path, mode] = [("path", path), ("mode", b"ab")]
        .map(|(name, text)| variable(local(&format!("{TABLE}.{name}")), [text, b"\0"].concat(), true));
    let header = Header::new(local(&format!("{TABLE}.write")));
    let function = header.symbol.clone();
    module
        .functions
        .push(Function { header, body: Body::Typed(writer(module.target, library, [&table, &path, &mode])) });
    module.constructors.push(Constructor { function, priority: PRIORITY, destructor: true, comdat: None });
    module.globals.extend([table, path, mode]);
    Ok(())
}

/// The symbols of [`LIBRARY`], as the module knows them.
fn library(module: &Module) -> Result<[Symbol; 4], Refusal> {
    let functions = module.functions.iter().map(|function| &function.header.symbol);
    let data =
        module.globals.iter().map(|global| &global.symbol).chain(module.aliases.iter().map(|alias| &alias.symbol));
    let known: Vec<_> = functions.chain(data).chain(&module.declarations).collect();
    let symbols = LIBRARY
        .map(Symbol::external)
        .map(|usual| known.iter().find(|&&own| *own == usual).map_or(usual, |&own| own.clone()));
    match symbols.iter().find(|symbol| matches!(symbol.linkage, Linkage::Internal | Linkage::Private)) {
        Some(hiding) => Err(Refusal::Hidden(hiding.clone())),
        None => Ok(symbols),
    }
}

fn local(name: &str) -> Symbol {
    Symbol::new(SymbolInfo { name: name.into(), linkage: Linkage::Internal, dso_local: true, ..SymbolInfo::default() })
}

fn variable(symbol: Symbol, bytes: Vec<u8>, constant: bool) -> Global {
    let (ty, placement) =
        (Type::array(Type::I8, bytes.len() as u64), Placement { align: Some(WORD as u64), ..Placement::default() });
    Global { symbol, ty, init: Constant::Bytes(bytes), constant, mergeable: false, placement }
}

fn address(builder: &mut Builder, symbol: &Symbol) -> Value {
    builder.value(Op::Address(symbol.clone()), &[], builder.word_type())
}

/// The counters lie in `table`, from the offset `first` on.
fn add_counters(function: &mut typed::Function, table: &Symbol, first: usize) {
    let mut entries = SecondaryMap::<Block, u32>::new();
    function.blocks.values().flat_map(|block| block.successors()).for_each(|target| entries[target] += 1);
    // The blocks whose runs are counted.
    let mut counted = vec![ENTRY];
    for block in branches(function) {
        for index in 0..function.blocks[block].edges.len() {
            let target = function.blocks[block].edges[index].target;
            // An indirect jump goes to a label, so nothing can stand between. Its target's runs must do.
            let is_fixed = matches!(function.blocks[block].terminator().op, Op::JumpIndirect(_));
            counted.push(if entries[target] == 1 || is_fixed { target } else { split_edge(function, block, index) });
        }
    }
    for (block, offset) in counted.into_iter().zip((first..).step_by(WORD)) {
        let own = std::mem::take(&mut function.blocks[block].insts);
        let mut builder = Builder::new(function, block);
        let (start, access) = (address(&mut builder, table), Access::aligned(WORD as u64));
        let counter = builder.offset(start, offset as i64);
        let count = builder.load(Type::I64, counter, access);
        let count = builder.calc_with(Calc::Add, count, 1);
        builder.store(counter, count, access);
        function.blocks[block].insts.extend(own);
    }
    function.compact();
}

/// Puts a block on an edge, and gives it.
fn split_edge(function: &mut typed::Function, from: Block, index: usize) -> Block {
    let between = function.add_block([]);
    let edge = &mut function.blocks[from].edges[index];
    let onward = std::mem::replace(edge, Edge { weight: edge.weight, ..Edge::new(between, Vec::new()) });
    Builder::new(function, between).jump(onward.target, &onward.args);
    between
}

/// With no buffer the table goes out in one piece, so that programs which end together do not mix theirs.
fn writer(
    target: Target,
    [open, unbuffer, write, close]: [Symbol; 4],
    [table, path, mode]: [&Global; 3],
) -> typed::Function {
    let mut function = typed::Function::new(target, Signature::default());
    let [opened, done] = [(); 2].map(|()| function.add_block([]));
    let builder = &mut Builder::new(&mut function, ENTRY);
    let call = |builder: &mut Builder, callee: &Symbol, arguments: &[Value]| {
        let signature = Signature::new(arguments.iter().map(|_| target.word()), Some(target.word()));
        let operands = [&[address(builder, callee)], arguments].concat();
        builder.value(Op::Call(Arc::new(signature.into())), &operands, target.word())
    };
    let [start, path, mode] = [table, path, mode].map(|global| address(builder, &global.symbol));
    let [null, one, bytes] = [0, 1, table.ty.size() as i64].map(|number| builder.word(number));
    let file = call(builder, &open, &[path, mode]);
    let is_open = builder.calc(Calc::Ne, &[file, null]);
    builder.branch(is_open, Edge::new(opened, Vec::new()), Edge::new(done, Vec::new()));

    builder.block = opened;
    call(builder, &unbuffer, &[file, null]);
    call(builder, &write, &[start, one, bytes, file]);
    call(builder, &close, &[file]);
    builder.jump(done, &[]);

    builder.block = done;
    builder.terminate(Op::Return, &[], Vec::new());
    function.compact();
    function
}
