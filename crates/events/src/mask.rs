//! Which of an event's unit masks a specification selects.

use crate::Error;
use crate::spec::parse_number;
use crate::suggest::suggestion;
use crate::table::{EventDefinition, Mask, MaskKind};

/// A checked choice of unit mask.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct MaskSelection {
    pub value: u32,
    /// The mask's name, if it was typed by name or is a default that the table gives by name.
    pub name: Option<String>,
    /// The table's lines for the mask: one for each kind of core, or for each part of a bit mask.
    pub(crate) masks: Vec<Mask>,
}

impl Mask {
    /// OProfile's number for this mask when it is chosen by name. It is the mask's value, unless
    /// the mask sets further fields; then it is the bits of the event select register.
    pub(crate) fn number(&self) -> u32 {
        const PEBS: u32 = 1 << 19;
        const MARKER: u32 = 1 << 22;
        let bits = self.terms.iter().map(|term| match term.field.as_str() {
            "edge" => 1 << 18,
            "any" => 1 << 21,
            "inv" => 1 << 23,
            "cmask" => (term.value as u32) << 24,
            _ => 0,
        });
        match bits.fold(if self.is_precise { PEBS } else { 0 }, |all, bit| all | bit) {
            0 => self.value,
            extra => extra | MARKER | (self.value & 0xff) << 8,
        }
    }
}

impl MaskSelection {
    /// Selects the mask whose name or number was `typed`, or else the event's default.
    pub fn of(event: &EventDefinition, typed: Option<&str>) -> Result<Self, Error> {
        let Some(typed) = typed else {
            return Self::default_of(event);
        };
        match parse_number(typed) {
            Some(value) => Self::by_value(event, value),
            None => Self::by_name(event, typed),
        }
    }

    /// The number that stands for this mask in the names of sample files.
    pub fn number(&self) -> u32 {
        self.named_number().unwrap_or(self.value)
    }

    /// What `ophelp --extra-mask` prints for a mask that was chosen by name.
    pub fn named_number(&self) -> Option<u32> {
        self.name.as_ref().and(self.masks.first()).map(Mask::number)
    }

    fn default_of(event: &EventDefinition) -> Result<Self, Error> {
        if event.mask_kind == MaskKind::None {
            return Ok(Self::default());
        }
        match parse_number(&event.default_mask) {
            Some(value) => Ok(Self::with_value(event, value as u32)),
            None => Self::by_name(event, &event.default_mask),
        }
    }

    fn by_name(event: &EventDefinition, name: &str) -> Result<Self, Error> {
        let names = || event.masks.iter().filter_map(|mask| mask.name.as_deref());
        let exact = names().find(|known| *known == name);
        let found = exact.or_else(|| names().find(|known| known.eq_ignore_ascii_case(name)));
        let mut masks = event.masks.iter();
        match masks.find(|mask| found.is_some() && mask.name.as_deref() == found) {
            Some(mask) => Ok(Self {
                name: mask.name.clone(),
                ..Self::one(event, mask)
            }),
            None => Err(
                Error::bad(format!("Cannot find unit mask {name} for {}", event.name))
                    .and(suggestion(name, names())),
            ),
        }
    }

    fn by_value(event: &EventDefinition, typed: u64) -> Result<Self, Error> {
        let invalid = || {
            let name = &event.name;
            Error::bad(format!("Invalid unit mask {typed:#x} for event {name}"))
        };
        let value = u32::try_from(typed).map_err(|_| invalid())?;
        let sharing = event.masks.iter().filter(|mask| mask.value == value);
        let mut names: Vec<_> = sharing.map(|mask| mask.name.as_deref()).collect();
        names.dedup();

        // Scripts write 0 to get to the kernel and user fields, and copy what `ophelp -d` prints.
        let default = Self::default_of(event)?;
        if value == default.value || (value == 0 && names.is_empty()) {
            return Ok(Self {
                name: None,
                ..default
            });
        }
        if names.len() > 1 {
            let names: Vec<&str> = names.into_iter().flatten().collect();
            return Err(Error::bad(format!("Unit mask ({value:#x}) is non unique."))
                .and(format!("Give it by name: {}", names.join(", "))));
        }
        let selection = Self::with_value(event, value);
        let covered = selection.masks.iter().fold(0, |all, mask| all | mask.value);
        (covered == value).then_some(selection).ok_or_else(invalid)
    }

    /// Selects the mask with this value, or those that add up to it. If several masks have the
    /// value, the one that sets no further fields is taken.
    fn with_value(event: &EventDefinition, value: u32) -> Self {
        let sharing = event.masks.iter().filter(|mask| mask.value == value);
        if let Some(mask) = sharing.min_by_key(|mask| mask.number() != value) {
            return Self::one(event, mask);
        }
        let is_part = |mask: &&Mask| {
            event.mask_kind == MaskKind::Bitmask
                && mask.value != 0
                && mask.value & !value == 0
                && mask.number() == mask.value
        };
        Self {
            value,
            name: None,
            masks: event.masks.iter().filter(is_part).cloned().collect(),
        }
    }

    /// Selects `mask`, and the masks of the same name for the other kinds of core.
    fn one(event: &EventDefinition, mask: &Mask) -> Self {
        let namesakes = event.masks.iter();
        let namesakes = namesakes.filter(|other| other.name == mask.name && other.pmu != mask.pmu);
        Self {
            value: mask.value,
            name: None,
            masks: [mask].into_iter().chain(namesakes).cloned().collect(),
        }
    }
}
