//! The file that an instrumented program writes: for each run of each module, a copy of that module's table.
//!
//! A table is made of little-endian 64-bit words. It starts with [`MAGIC`] and the number of functions. Each function
//! has the length of its name, the name padded to whole words, its checksum, the number of its counters, and those.

use std::collections::BTreeMap;

/// Its last letter is the format's version.
const MAGIC: &[u8; 8] = b"EGGPROF1";

pub const WORD: usize = 8;

/// The sums of all the tables in a file.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// By name, and then by checksum: local functions may share a name, and a file may outlive an edit.
    pub(crate) counts: BTreeMap<Vec<u8>, BTreeMap<u64, Vec<u64>>>,
}

/// Why bytes are no profile.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Malformed {
    /// They are some other kind of file.
    #[error("it is not a profile that a program built with `--profile-generate` wrote")]
    Foreign,
    /// The table that starts at this byte is damaged.
    #[error("the profile is damaged or cut short, in the table that starts at byte {0}")]
    Damaged(usize),
}

/// A table whose counters are all zero.
pub struct Table(pub Vec<u8>);

impl Table {
    pub fn new(functions: usize) -> Self {
        Self([*MAGIC, (functions as u64).to_le_bytes()].concat())
    }

    /// Gives the offset of the function's first counter.
    pub fn add(&mut self, name: &[u8], checksum: u64, counters: usize) -> usize {
        self.0.extend((name.len() as u64).to_le_bytes());
        self.0.extend(name);
        self.0.resize(self.0.len().next_multiple_of(WORD), 0);
        self.0.extend([checksum, counters as u64].map(u64::to_le_bytes).as_flattened());
        let first = self.0.len();
        self.0.resize(first + counters * WORD, 0);
        first
    }
}

impl Profile {
    /// Reads what an instrumented program has written.
    pub fn parse(bytes: &[u8]) -> Result<Self, Malformed> {
        if !bytes.starts_with(MAGIC) {
            return Err(Malformed::Foreign);
        }
        let (mut profile, mut rest) = (Self::default(), bytes);
        while !rest.is_empty() {
            let start = bytes.len() - rest.len();
            profile.add_table(&mut rest).ok_or(Malformed::Damaged(start))?;
        }
        Ok(profile)
    }

    fn add_table(&mut self, rest: &mut &[u8]) -> Option<()> {
        *rest = rest.strip_prefix(MAGIC)?;
        for _ in 0..word(rest)? {
            let length = usize::try_from(word(rest)?).ok()?;
            let name = &rest.split_off(..length.checked_next_multiple_of(WORD)?)?[..length];
            let checksum = word(rest)?;
            let counts = (0..word(rest)?).map(|_| word(rest)).collect::<Option<Vec<_>>>()?;
            let sums = self.counts.entry(name.into()).or_default().entry(checksum).or_insert(vec![0; counts.len()]);
            if sums.len() != counts.len() {
                return None;
            }
            sums.iter_mut().zip(counts).for_each(|(sum, count)| *sum = sum.saturating_add(count));
        }
        Some(())
    }
}

fn word(rest: &mut &[u8]) -> Option<u64> {
    Some(u64::from_le_bytes(rest.split_off(..WORD)?.try_into().ok()?))
}

#[test]
fn tables_add_up_and_a_part_of_one_is_refused() {
    let mut table = Table::new(1);
    let first = table.add(b"sort", 7, 2);
    table.0[first + WORD] = 21;
    let twice = table.0.repeat(2);
    assert_eq!(Profile::parse(&twice).unwrap().counts[&b"sort"[..]][&7], [0, 42]);
    for length in table.0.len() + 1..twice.len() {
        assert_eq!(Profile::parse(&twice[..length]).unwrap_err(), Malformed::Damaged(table.0.len()));
    }
}
