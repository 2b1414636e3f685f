//! Perf maps: lines of `START SIZE NAME`, the numbers in hexadecimal.

use super::record::CodeLoad;

pub fn parse(line: &[u8]) -> Option<CodeLoad<'_>> {
    let (address, rest) = split_number(line)?;
    let (size, name) = split_number(rest)?;
    Some(CodeLoad {
        address,
        size: size.try_into().ok()?,
        name: name.trim_ascii(),
        code: None,
        key: address,
    })
}

fn split_number(text: &[u8]) -> Option<(u64, &[u8])> {
    let text = text.trim_ascii_start();
    let (word, rest) = text.split_at(text.iter().position(u8::is_ascii_whitespace)?);
    let word = str::from_utf8(word).ok()?;
    let digits = word.trim_start_matches("0x").trim_start_matches("0X");
    Some((u64::from_str_radix(digits, 16).ok()?, rest))
}
