//! What the source text calls a function's values.

use cranelift_entity::SecondaryMap;

use crate::Value;

/// Where in that text each value is named. Names are no part of a function's meaning, so all tables are equal.
#[derive(Clone, Debug, Default, Eq)]
pub struct Names(SecondaryMap<Value, u32>);

impl PartialEq for Names {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Names {
    /// Notes the offset of a value's name, unless it has one. No text starts with a name, so 0 stands for none.
    pub fn define(&mut self, value: Value, offset: usize) {
        if self.0[value] == 0 && offset != 0 {
            self.0[value] = offset.try_into().unwrap_or(0);
        }
    }

    /// The offset of a value's name, or 0.
    pub fn offset(&self, value: Value) -> usize {
        self.0[value] as usize
    }

    /// A value's name in `source`, with its `%`.
    pub fn get(&self, value: Value, source: &[u8]) -> Option<String> {
        let length = match source.get(self.offset(value)..).filter(|_| self.offset(value) > 0)? {
            [b'%', b'"', rest @ ..] => rest.iter().position(|&byte| byte == b'"')? + 3,
            [b'%', rest @ ..] => {
                1 + rest.iter().take_while(|byte| byte.is_ascii_alphanumeric() || b"_.$-".contains(byte)).count()
            }
            _ => return None,
        };
        Some(String::from_utf8_lossy(&source[self.offset(value)..][..length]).into())
    }
}
