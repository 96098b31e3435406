//! The things that a statement may use: those made by the statements that dominate it.

use crate::Dice;

struct Entry<T> {
    item: T,
    /// Does not depend on the entry's position, so a choice survives the removal of other entries.
    key: u64,
    used: bool,
}

pub struct Scope<T>(Vec<Entry<T>>);

impl<T> Default for Scope<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T: Clone> Scope<T> {
    pub fn add(&mut self, dice: &mut Dice, item: T) {
        self.0.push(Entry { item, key: dice.word(), used: false });
    }

    /// Any item that `fits`, with a leaning to the newest so that expressions grow deep.
    pub fn pick(&mut self, dice: &mut Dice, fits: impl Fn(&T) -> bool) -> Option<T> {
        let (newest, salt) = (dice.percent(30), dice.word());
        let mut fitting = self.0.iter_mut().filter(|entry| fits(&entry.item));
        let entry =
            if newest { fitting.next_back() } else { fitting.max_by_key(|entry| Dice::new(entry.key ^ salt).word()) }?;
        entry.used = true;
        Some(entry.item.clone())
    }

    pub fn mark(&self) -> usize {
        self.0.len()
    }

    /// Forgets what was added since `mark`, and gives the part that the program should now show: nearly all that
    /// nothing used, and some of the rest, which raises the register pressure.
    pub fn close(&mut self, mark: usize) -> Vec<T> {
        let shown = |entry: &Entry<T>| entry.key % 16 < if entry.used { 4 } else { 15 };
        self.0.drain(mark..).filter(shown).map(|entry| entry.item).collect()
    }
}
