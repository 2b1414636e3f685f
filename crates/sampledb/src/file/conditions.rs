//! The section that holds what the host was doing during each run.

use profile::{Conditions, Members, Quota, Reading, Series};

use super::defect::Defect;
use super::wire::{OUT_OF_RANGE, Reader, Writer};

pub fn write(out: &mut Writer, conditions: &Conditions) {
    out.text(conditions.clock_source.as_deref().unwrap_or_default());
    write_series(out, &conditions.busy);
    write_series(out, &conditions.stolen);
    out.list(&conditions.quotas, |out, (path, quota)| {
        out.text(path);
        out.number(quota.allowed);
        out.number(quota.period);
        out.list(&quota.members, |out, (label, members)| {
            out.text(label);
            out.number(members.is_partial);
            out.list(&members.pids, |out, &pid| out.number(pid));
        });
        write_series(out, &quota.throttled);
    });
    out.list(&conditions.rivals, |out, (name, series)| {
        out.text(name);
        write_series(out, series);
    });
    out.list(&conditions.replies, |out, ((pid, server), series)| {
        out.number(*pid);
        out.text(server);
        write_series(out, series);
    });
}

pub fn read(input: &mut Reader) -> Result<Conditions, Defect> {
    Ok(Conditions {
        clock_source: Some(input.text()?).filter(|name| !name.is_empty()),
        busy: read_series(input)?,
        stolen: read_series(input)?,
        quotas: collect(input, |input| Ok((input.text()?, read_quota(input)?)))?,
        rivals: collect(input, |input| Ok((input.text()?, read_series(input)?)))?,
        replies: collect(input, |input| {
            Ok(((input.narrow()?, input.text()?), read_series(input)?))
        })?,
    })
}

fn read_quota(input: &mut Reader) -> Result<Quota, Defect> {
    let members = |input: &mut Reader| {
        let (label, is_partial) = (input.text()?, input.number()? != 0);
        let pids = collect(input, |input| input.narrow::<u32>())?;
        Ok((label, Members { pids, is_partial }))
    };
    Ok(Quota {
        allowed: input.number()?,
        period: input.number()?,
        members: collect(input, members)?,
        throttled: read_series(input)?,
    })
}

fn write_series(out: &mut Writer, series: &Series) {
    let mut previous = 0;
    out.list(series.readings(), |out, Reading { span, amount }| {
        out.number(span.start - previous);
        out.number(span.end - span.start);
        out.number(*amount);
        previous = span.end;
    });
}

fn read_series(input: &mut Reader) -> Result<Series, Defect> {
    let mut end = 0_u64;
    collect(input, |input| {
        let start = end.checked_add(input.number()?).ok_or(OUT_OF_RANGE)?;
        end = start.checked_add(input.number()?).ok_or(OUT_OF_RANGE)?;
        let (span, amount) = (start..end, input.number()?);
        Ok(Reading { span, amount })
    })
}

fn collect<T, C: Default + Extend<T>>(
    input: &mut Reader,
    mut read: impl FnMut(&mut Reader) -> Result<T, Defect>,
) -> Result<C, Defect> {
    let mut items = C::default();
    input.list(|input| read(input).map(|item| items.extend([item])))?;
    Ok(items)
}
