//! Copies and fills that may not call the library, because they may be what the library is built on.

use eggress_ir::typed::{Access, Builder, Calc, Inst, Op};
use eggress_ir::{Edge, Type, Value};

/// A longer run of cells becomes a loop.
const MAX_UNROLLED: u64 = 64;

/// `length` is the last operand, if that is a constant.
pub fn lower(builder: &mut Builder, inst: &Inst, length: Option<u64>) -> Vec<Value> {
    let (destination, source) = match inst.op {
        Op::InlineCopy { destination, source } => (destination, Some(source)),
        Op::InlineFill(destination) => (destination, None),
        _ => unreachable!("no other operation needs expansion"),
    };
    let target = builder.function.target;
    let align = source.map_or(destination.align, |source| source.align.min(destination.align));
    let widest = target.xlen().bytes().min(if target.fast_unaligned { u64::MAX } else { align.into() });
    let area = Area { to: inst.args[0], from: inst.args[1], destination, source };
    let Some(length) = length else {
        let (start, whole) = (builder.word(0), builder.calc_with(Calc::And, inst.args[2], -(widest as i64)));
        area.repeat(builder, start, whole, widest);
        area.repeat(builder, whole, inst.args[2], 1);
        return Vec::new();
    };
    let mut done = 0;
    if length / widest > MAX_UNROLLED {
        done = length / widest * widest;
        let (start, end) = (builder.word(0), builder.word(done as i64));
        area.repeat(builder, start, end, widest);
    }
    while done < length {
        let (bytes, offset) = (widest.min(1 << (length - done).ilog2()), builder.word(done as i64));
        area.cell(builder, offset, bytes);
        done += bytes;
    }
    Vec::new()
}

struct Area {
    to: Value,
    /// The address of the source, or without one the byte to fill with.
    from: Value,
    destination: Access,
    source: Option<Access>,
}

impl Area {
    /// Does `bytes` bytes, at an offset that is a multiple of that.
    fn cell(&self, builder: &mut Builder, offset: Value, bytes: u64) {
        let bits = bytes as u32 * 8;
        let value = if let Some(source) = self.source {
            let address = builder.calc(Calc::Add, &[self.from, offset]);
            builder.load(Type::Int(bits), address, source.at(bytes))
        } else {
            let byte = builder.resize(self.from, bits, false);
            builder.calc_with(Calc::Mul, byte, 0x0101_0101_0101_0101)
        };
        let address = builder.calc(Calc::Add, &[self.to, offset]);
        builder.store(address, value, self.destination.at(bytes));
    }

    /// Does the cells from one offset up to another.
    fn repeat(&self, builder: &mut Builder, start: Value, end: Value, bytes: u64) {
        let (round, done) = (builder.function.add_block([builder.word_type()]), builder.function.add_block([]));
        let continue_from = |builder: &mut Builder, offset: Value| {
            let more = builder.calc(Calc::Ne, &[offset, end]);
            builder.branch(more, Edge::new(round, vec![offset]), Edge::new(done, Vec::new()));
        };
        continue_from(builder, start);
        builder.block = round;
        let offset = builder.function.blocks[round].params[0];
        self.cell(builder, offset, bytes);
        let next = builder.offset(offset, bytes as i64);
        continue_from(builder, next);
        builder.block = done;
    }
}
