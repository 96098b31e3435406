//! QEMU's own log of the blocks that it runs. It follows any program, at about a million blocks a second.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read};

use super::tally::Tally;

/// The value of `-d`: the code of each block as it is translated, and a line each time that one is entered.
pub const ITEMS: &str = "in_asm,exec,nochain";

/// The log looks like this:
///
/// ```text
/// IN: main
/// 0x0000000000010538:  1141              addi   sp,sp,-16
/// 0x000000000001053a:  022000ef          jal    ra,34
///
/// Trace 0: 0x7f3a04000100 [00000000/0000000000010538/00207600/00000200] main
/// ```
pub fn read(log: impl Read, tally: &mut Tally) -> io::Result<()> {
    let hexadecimal = |digits: &[u8]| u64::from_str_radix(str::from_utf8(digits).ok()?, 16).ok();
    let (mut blocks, mut translated) = (HashMap::new(), Vec::new());
    for line in BufReader::new(log).split(b'\n') {
        let line = line?;
        if let Some(rest) = line.strip_prefix(b"0x") {
            translated.extend(rest.split(|&byte| byte == b':').next().and_then(hexadecimal));
            continue;
        }
        if let Some(&start) = translated.first() {
            blocks.insert(start, tally.define(start, translated.len()));
            translated.clear();
        }
        let entered = line.strip_prefix(b"Trace ").and_then(|rest| rest.split(|&byte| byte == b'/').nth(1));
        if let Some(&block) = entered.and_then(hexadecimal).and_then(|start| blocks.get(&start)) {
            tally.enter(block);
        }
    }
    Ok(())
}
