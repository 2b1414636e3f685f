//! The grammar `name[:count][:unitmask[:kernel[:user]]]`. An empty field takes its default.
//! A tracepoint's name is two fields, and its count may be left out.

use std::collections::BTreeSet;

use crate::{Error, generic::Generic, tracepoint};

/// An event specification, taken apart.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spec {
    pub name: String,
    pub count: Option<u64>,
    /// The unit mask's name or number.
    pub mask: Option<String>,
    pub kernel: Option<bool>,
    pub user: Option<bool>,
}

impl Spec {
    /// Takes `text` apart. A specification for sampling `has_count`; one for counting does not.
    /// A comma at either end is ignored, because scripts write one after each item of a list.
    pub fn parse(text: &str, has_count: bool) -> Result<Self, Error> {
        let mut fields = text.trim_matches(',').split(':');
        let mut next = || fields.next().filter(|field| !field.is_empty());
        let name = next().ok_or_else(|| Error::bad(format!("No event name in '{text}'")))?;
        let form = if has_count {
            "The form is name:count[:unitmask[:kernel[:user]]]"
        } else {
            "The form is name[:unitmask[:kernel[:user]]]"
        };
        let invalid = |part: &str| Error::bad(format!("Invalid event part {part}")).and(form);
        let flag = |part: &str| {
            parse_number(part)
                .map(|n| n != 0)
                .ok_or_else(|| invalid(part))
        };

        let mut spec = Self::named(name);
        if has_count {
            let missing = || {
                let count = Generic::named(name).map_or(100_000, Generic::usual_count);
                Error::bad(format!("Invalid count for event {text}"))
                    .and(form)
                    .and(format!(
                        "The count is the number of events for each sample. Try {name}:{count}"
                    ))
            };
            let mut count = next().ok_or_else(missing)?;
            if tracepoint::has_form(name, count) && !is_modifier(count) {
                spec.name = format!("{name}:{count}");
                count = next().unwrap_or("1");
            }
            spec.count = Some(parse_count(count).ok_or_else(|| invalid(count))?);
        }
        spec.mask = next().map(str::to_owned);
        if let Some(mask) = spec.mask.as_deref().filter(|mask| is_bad_number(mask)) {
            return Err(invalid(mask));
        }
        spec.kernel = next().map(flag).transpose()?;
        spec.user = next().map(flag).transpose()?;
        match fields.find(|field| !field.is_empty()) {
            Some(extra) => Err(invalid(extra)),
            None => Ok(spec),
        }
    }

    /// The event with every field at its default.
    pub fn named(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            count: None,
            mask: None,
            kernel: None,
            user: None,
        }
    }

    pub(crate) fn excludes_kernel(&self) -> bool {
        self.kernel == Some(false)
    }

    pub(crate) fn excludes_user(&self) -> bool {
        self.user == Some(false)
    }
}

/// The specifications in comma-separated `lists`, sorted and each once. Empty items are left out,
/// but lists of nothing else are refused, so that an unset variable does not mean the default.
pub(crate) fn items(lists: &[String]) -> Result<BTreeSet<&str>, Error> {
    let items = lists.iter().flat_map(|list| list.split(','));
    let items: BTreeSet<&str> = items.filter(|item| !item.is_empty()).collect();
    match lists {
        [first, ..] if items.is_empty() => Err(Error::bad(format!("No event name in '{first}'"))),
        _ => Ok(items),
    }
}

/// Whether `field` is what perf puts after an event's name, as in `cycles:u`.
fn is_modifier(field: &str) -> bool {
    field.chars().all(|letter| "ukhpP".contains(letter))
}

/// Whether `mask` looks like a number but is none. A leading digit does not make a number: some
/// masks have names such as `128b_packed_double`.
fn is_bad_number(mask: &str) -> bool {
    let is_numeric = mask.starts_with("0x") || mask.bytes().all(|byte| byte.is_ascii_digit());
    is_numeric && parse_number(mask).is_none()
}

/// Reads a number as C does: `0x` starts a hexadecimal one and `0` an octal one.
pub(crate) fn parse_number(text: &str) -> Option<u64> {
    match text.as_bytes() {
        [b'0', b'x' | b'X', ..] => digits(&text[2..], 16),
        [b'0', _, ..] => digits(text, 8),
        _ => digits(text, 10),
    }
}

/// Reads a count, which is decimal even with leading zeros. The kernel takes periods of 63 bits.
fn parse_count(text: &str) -> Option<u64> {
    let count = digits(text, 10).or_else(|| parse_number(text))?;
    (count <= i64::MAX as u64).then_some(count)
}

fn digits(text: &str, radix: u32) -> Option<u64> {
    u64::from_str_radix(text, radix)
        .ok()
        .filter(|_| !text.starts_with('+'))
}
