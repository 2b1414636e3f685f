//! Go's tables of a value that changes along a function's code, such as its line.
//!
//! Each step is two variable-length numbers: the signed change of the value, which starts at -1,
//! and the length of the code that has it. A change of 0 after the first step ends the table.

/// The value `distance` bytes into a function, unless it is negative, which stands for none.
pub(super) fn value_at(mut steps: &[u8], instruction_size: u64, distance: u64) -> Option<u32> {
    let (mut value, mut covered) = (-1i32, 0u64);
    // A sound step covers some code, so a damaged table costs no more than a sound one could.
    for step in 0..=distance.saturating_add(1) {
        let change = read_number(&mut steps)?;
        if change == 0 && step > 0 {
            break;
        }
        value = value.checked_add((change >> 1) as i32 ^ -((change & 1) as i32))?;
        covered = covered.checked_add(u64::from(read_number(&mut steps)?) * instruction_size)?;
        if distance < covered {
            return value.try_into().ok();
        }
    }
    None
}

fn read_number(bytes: &mut &[u8]) -> Option<u32> {
    let mut number = 0;
    for shift in (0..u32::BITS).step_by(7) {
        let byte = *bytes.split_off_first()?;
        number |= u32::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Some(number);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::value_at;

    #[test]
    fn values_rise_fall_and_end() {
        // 0 for 2 instructions, 200 for 3, 0 for 1.
        let steps = [2, 2, 0x90, 3, 3, 0x8f, 3, 1, 0, 2, 2];
        let values = [0, 7, 8, 19, 20, 23, 24].map(|distance| value_at(&steps, 4, distance));
        let (zero, frame) = (Some(0), Some(200));
        assert_eq!(values, [zero, zero, frame, frame, zero, zero, None]);
    }

    #[test]
    fn a_table_may_start_without_a_value() {
        let steps = [0, 1, 2, 1, 0];
        assert_eq!([0, 1].map(|at| value_at(&steps, 1, at)), [None, Some(0)]);
    }
}
