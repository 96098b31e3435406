//! Damaged files never make a reader panic or hang, and whatever is still accepted is well formed.

use eggress_ir::{Diagnostic, Module, validate};
use eggress_read::{read_llvm, read_mlir};
use quickcheck::{Arbitrary, Gen};

type Reader = fn(&[u8]) -> Result<Module, Diagnostic>;

const SAMPLES: [(Reader, &[u8]); 3] = [
    (read_llvm, include_bytes!("samples/opaque_pointers.ll")),
    (read_llvm, include_bytes!("samples/typed_pointers.ll")),
    (read_mlir, include_bytes!("samples/kernel.mlir")),
];

const MUTANTS: usize = 5_000;

/// Words that are likely to be right for the grammar and wrong for the place.
#[rustfmt::skip]
const EDGE_WORDS: [&str; 20] = [
    "0", "-1", "64", "4294967296", "18446744073709551615", "-9223372036854775808", "i1", "i65", "half", "fp128", "void",
    "{}", "<3 x i1>", "<2 x ptr>", "[0 x i8]", "undef", "zeroinitializer", "zero", "sp", "musttail",
];

/// Says whether the file was accepted.
fn check(read: Reader, source: &[u8]) -> bool {
    let shown = || String::from_utf8_lossy(source);
    match std::panic::catch_unwind(|| read(source)).unwrap_or_else(|_| panic!("the reader panicked on:\n{}", shown())) {
        Ok(module) => {
            validate::module(&module).map(|()| true).unwrap_or_else(|error| panic!("{error} from:\n{}", shown()))
        }
        Err(error) => {
            assert!(source.get(error.span.clone()).is_some(), "{error:?} lies outside:\n{}", shown());
            false
        }
    }
}

/// Replaces, deletes or copies one byte, one word or one line.
fn mutate(source: &[u8], random: &mut Gen) -> Vec<u8> {
    let mut below = |bound: usize| u32::arbitrary(random) as usize % bound;
    let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || b"%@!^._-".contains(byte);
    let mut parts: Vec<&[u8]> = match below(6) {
        0 => source.chunks(1).collect(),
        1 => source.split_inclusive(|&byte| byte == b'\n').collect(),
        _ => source.chunk_by(|a, b| in_word(a) == in_word(b)).collect(),
    };
    let (at, other, byte) = (below(parts.len()), below(parts.len()), [below(256) as u8]);
    // A word of the same kind keeps the syntax, and so reaches further into the reader.
    let alike = parts[other..].iter().copied().find(|part| part[0] == parts[at][0]).unwrap_or(parts[other]);
    match below(8) {
        0 => parts[at] = &byte,
        1 => parts[at] = b"",
        2 => parts.insert(at, parts[other]),
        3 | 4 => parts[at] = EDGE_WORDS[below(EDGE_WORDS.len())].as_bytes(),
        _ => parts[at] = alike,
    }
    parts.concat()
}

#[test]
fn truncated_files() {
    for (read, source) in SAMPLES {
        assert!(check(read, source));
        let refused = (0..source.len()).filter(|&length| !check(read, &source[..length])).count();
        assert!(refused > source.len() / 2);
    }
}

#[test]
fn mutated_files() {
    let mut random = Gen::from_size_and_seed(100, 1);
    for (read, source) in SAMPLES {
        let survives = |round: &usize| {
            let mutant = (0..=round % 3).fold(source.to_vec(), |source, _| mutate(&source, &mut random));
            check(read, &mutant)
        };
        let accepted = (0..MUTANTS).filter(survives).count();
        assert!((MUTANTS / 50..MUTANTS * 9 / 10).contains(&accepted), "{accepted} of {MUTANTS} were accepted");
    }
}
