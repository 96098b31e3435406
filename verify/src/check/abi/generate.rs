//! Random cases, and the smaller cases that each one shrinks to.

use eggress_ir::Float;
use eggress_ir::target::Abi;
use quickcheck::{Arbitrary, Gen};

use super::case::{Case, Integer, Peer, Record, Scalar, Shape};

const MOST_PARAMS: usize = 20;
const DEEPEST: usize = 3;

struct Generator<'g> {
    source: &'g mut Gen,
    abi: Abi,
    cxx: bool,
    /// In tenths. It varies between cases, so that either register file runs out.
    float_share: usize,
}

/// A case that at least one peer can judge.
pub fn case(source: &mut Gen, abi: Abi, cxx: bool) -> Case {
    let float_share = *source.choose(&[1, 5, 5, 9]).expect("there are choices");
    let mut generator = Generator { source, abi, cxx, float_share };
    std::iter::repeat_with(|| generator.case()).find(is_usable).expect("the search does not end without one")
}

/// Whether the languages allow the case, and a peer can judge it.
fn is_usable(case: &Case) -> bool {
    let nontrivial = |shape: &Shape| shape.any(&|part| matches!(part, Shape::Record(Record { nontrivial: true, .. })));
    let unnamed = |shape: &Shape| match shape {
        Shape::Scalar(Scalar::Int(integer)) => integer.bits >= 32,
        _ => *shape != Shape::Scalar(Scalar::Float(Float::Single)) && !nontrivial(shape),
    };
    // A union cannot destroy its members, and compilers disagree on packing a class that is not plain data.
    let ill_formed = |shape: &Shape| matches!(shape, Shape::Record(record) if (record.union || record.packed) && record.members.iter().any(nontrivial));
    let passable = |shape: &Shape| !matches!(shape, Shape::Array(..) | Shape::BitField(..)) && !shape.any(&ill_formed);
    case.named.is_none_or(|named| named > 0 && case.params[named..].iter().all(unnamed))
        && case.params.iter().chain(&case.result).all(passable)
        && [Peer::Gcc, Peer::Clang].into_iter().any(|peer| case.can_be_compared_with(peer))
}

impl Generator<'_> {
    fn below(&mut self, bound: usize) -> usize {
        // `Arbitrary` for integers favours the extremes, and `choose` does not.
        *self.source.choose(&(0..bound).collect::<Vec<_>>()).expect("the bound is positive")
    }

    fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == 0
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    fn case(&mut self) -> Case {
        let most = self.pick(&[4, 12, MOST_PARAMS]);
        let count = self.below(most + 1);
        let named = (count > 0 && self.one_in(4)).then(|| 1 + self.below(count));
        let param = |index| match self.shape(0) {
            shape if named.is_none_or(|named| index < named) => shape,
            shape => promoted(shape),
        };
        Case {
            params: (0..count).map(param).collect(),
            abi: self.abi,
            cxx: self.cxx,
            named,
            result: (!self.one_in(8)).then(|| self.shape(0)),
            through_memory: self.one_in(2),
            salt: u64::arbitrary(self.source),
        }
    }

    fn integer(&mut self) -> Integer {
        let widest = 2 * self.abi.xlen().bits();
        Integer { bits: self.pick(&[8, 8, 16, 16, 32, 32, 32, 64, 64, widest]), signed: self.one_in(2) }
    }

    fn float(&mut self) -> Float {
        if self.one_in(10) { Float::Quad } else { self.pick(&[Float::Single, Float::Double]) }
    }

    fn scalar(&mut self) -> Scalar {
        if self.below(10) < self.float_share {
            return Scalar::Float(self.float());
        }
        match self.below(10) {
            0 => Scalar::Pointer,
            1 => Scalar::Int(Integer { bits: 1, signed: false }),
            2 if self.cxx => Scalar::DataMember,
            3 if self.cxx => Scalar::Method,
            _ => Scalar::Int(self.integer()),
        }
    }

    fn shape(&mut self, depth: usize) -> Shape {
        if depth < DEEPEST && self.one_in(if depth == 0 { 2 } else { 5 }) {
            Shape::Record(self.record(depth))
        } else if self.one_in(15) {
            Shape::Complex(self.float())
        } else {
            Shape::Scalar(self.scalar())
        }
    }

    fn record(&mut self, depth: usize) -> Record {
        let (union, count) = (self.one_in(8), self.pick(&[0, 1, 1, 2, 2, 2, 2, 3, 3, 5]));
        Record {
            members: (0..count).map(|_| self.member(depth + 1, union)).collect(),
            union,
            packed: self.one_in(8),
            align: self.one_in(10).then(|| self.pick(&[2, 4, 8, 16, 16, 32])),
            nontrivial: self.cxx && depth < 2 && self.one_in(20),
        }
    }

    fn member(&mut self, depth: usize, in_union: bool) -> Shape {
        match self.below(8) {
            0 => Shape::Array(Box::new(self.shape(depth)), self.pick(&[0, 1, 1, 2, 2, 3])),
            1 if !in_union => {
                let integer = self.integer();
                Shape::BitField(integer, if self.one_in(5) { 0 } else { 1 + self.below(integer.bits as usize) as u32 })
            }
            _ => self.shape(depth),
        }
    }
}

/// What C passes for an unnamed argument.
fn promoted(shape: Shape) -> Shape {
    match shape {
        Shape::Scalar(Scalar::Int(Integer { bits: ..32, .. })) => INT,
        Shape::Scalar(Scalar::Float(Float::Single)) => Shape::Scalar(Scalar::Float(Float::Double)),
        _ => shape,
    }
}

const INT: Shape = Shape::Scalar(Scalar::Int(Integer { bits: 32, signed: true }));

/// The cases one step smaller, those that drop the most first.
pub fn shrink(case: &Case) -> Vec<Case> {
    let mut smaller = Vec::new();
    for length in 0..case.params.len() {
        let named = case.named.map(|named| named.min(length)).filter(|&named| named > 0);
        smaller.push(Case { params: case.params[..length].to_vec(), named, ..case.clone() });
    }
    for skipped in (1..case.params.len()).rev() {
        let named = case.named.map(|named| named.saturating_sub(skipped).max(1));
        smaller.push(Case { params: case.params[skipped..].to_vec(), named, ..case.clone() });
    }
    smaller.extend([
        Case { result: None, ..case.clone() },
        Case { named: None, ..case.clone() },
        Case { through_memory: false, ..case.clone() },
    ]);
    for params in shrink_list(&case.params) {
        // Dropping a parameter drops a named or an unnamed one.
        let first_change = params.iter().zip(&case.params).take_while(|(new, old)| new == old).count();
        let named =
            case.named.map(|named| named - usize::from(params.len() < case.params.len() && first_change < named));
        smaller.push(Case { params, named, ..case.clone() });
    }
    smaller.extend(case.result.iter().flat_map(shrink_shape).map(|shape| Case { result: Some(shape), ..case.clone() }));
    smaller.retain(|candidate| candidate != case && is_usable(candidate));
    smaller
}

fn shrink_list(shapes: &[Shape]) -> Vec<Vec<Shape>> {
    let replace = |index: usize, by: &[Shape]| [&shapes[..index], by, &shapes[index + 1..]].concat();
    let dropped = (0..shapes.len()).map(|index| replace(index, &[]));
    let simpler = |index: usize| shrink_shape(&shapes[index]).into_iter().map(move |shape| replace(index, &[shape]));
    dropped.chain((0..shapes.len()).flat_map(simpler)).collect()
}

fn shrink_shape(shape: &Shape) -> Vec<Shape> {
    let mut smaller = vec![INT];
    match shape {
        Shape::Scalar(_) => {}
        Shape::BitField(integer, _) => smaller.push(Shape::Scalar(Scalar::Int(*integer))),
        Shape::Complex(float) => smaller.push(Shape::Scalar(Scalar::Float(*float))),
        Shape::Array(element, len) => {
            smaller.extend([(**element).clone(), Shape::Array(element.clone(), (*len).min(1))]);
            smaller.extend(shrink_shape(element).into_iter().map(|element| Shape::Array(Box::new(element), *len)));
        }
        Shape::Record(record) => {
            smaller.extend(record.members.iter().filter(|member| !matches!(member, Shape::BitField(..))).cloned());
            let plainer = [
                Record { union: false, ..record.clone() },
                Record { packed: false, ..record.clone() },
                Record { align: None, ..record.clone() },
                Record { nontrivial: false, ..record.clone() },
            ];
            let fewer = shrink_list(&record.members).into_iter().map(|members| Record { members, ..record.clone() });
            smaller.extend(plainer.into_iter().chain(fewer).map(Shape::Record));
        }
    }
    smaller.retain(|candidate| candidate != shape);
    smaller
}
