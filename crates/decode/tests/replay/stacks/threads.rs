//! Copied stacks of x86-64, which other threads may unwind.

use oprofile_decode::Origin;
use unwind::UserState;

use super::*;

#[test]
fn any_number_of_threads_gives_the_same_profile() {
    let cells = |threads| {
        let (mut aggregator, mut profile) = (
            Aggregator::new(Config {
                origin: Some(Origin::default()),
                ..config()
            }),
            Profile::default(),
        );
        aggregator.unwind_on(threads);
        for step in 0..6000_u64 {
            let (time, pid) = (step * 100_000, 1 + (step / 100 % 3) as u32);
            if step % 100 == 0 {
                let name = format!("program{}", step % 700);
                let named = change(pid, Change::name(name.as_str()));
                let steps = [exec(pid), named, map(pid, 0x1000..0x2000, &name)];
                steps
                    .into_iter()
                    .for_each(|step| feed(&mut aggregator, time, step));
            }
            // Some are not mapped. The others have one caller, which their frame pointer finds.
            let (ip, sp) = (0xffe + step % 13, 0x7000);
            let mut registers = [0; 17];
            registers[6..9].copy_from_slice(&[sp, sp, ip]);
            let stack = [0, 0x1101 + step % 3].map(u64::to_ne_bytes);
            let user = Some(UserState {
                is_32_bit: false,
                registers: &registers,
                stack: stack.as_flattened(),
            });
            aggregator.sample(&Sample {
                time,
                user,
                ..at(pid, ip)
            });
            if step % 2000 == 1999 {
                aggregator.settle(time);
                checkpoint(&mut aggregator, &mut profile);
            }
        }
        let mut cells = BTreeMap::<_, u64>::new();
        for cell in profile.cells() {
            let frames = profile.stacks.frames(cell.sample.stack);
            let frames = Vec::from_iter(frames.map(|frame| show(&profile, frame)));
            let app = profile.image(cell.sample.context.app).path.clone();
            let thread = profile
                .labels(cell.stamp.labels)
                .get(profile::LabelKey::Thread)
                .map(str::to_owned);
            let key = (frames, app, thread, profile.slice(cell.stamp.slice));
            *cells.entry(key).or_default() += cell.sample.count;
        }
        (cells, profile.books.received, profile.books.unplaced)
    };
    let alone = cells(0);
    assert!(alone.0.len() > 1000 && alone.0.keys().all(|(frames, ..)| frames.len() == 2));
    assert!(alone.1 == 6000 && !alone.2.is_empty());
    assert!(cells(1) == alone && cells(3) == alone);
}

#[test]
fn an_old_kernels_stack_pointer_is_not_believed_in_a_system_call() {
    let depth = |release, mode, ip, threads| {
        let mut code = vec![0x90; 0x1000];
        code[0x10..0x12].copy_from_slice(&[0x0f, 0x05]);
        let image = Image::new("a", ImageKind::File, Identity::Unrecorded);
        let mapping = Mapping {
            start: RuntimeAddr(0x1000),
            end: RuntimeAddr(0x2000),
            offset: Offset(0),
            code: Code::new(Backing::Image(image, ImageBytes::Bytes(code)), 7, None),
        };
        let (mut aggregator, mut profile) = (
            Aggregator::new(config_on("x86_64", release, 127)),
            Profile::default(),
        );
        aggregator.unwind_on(threads);
        feed(&mut aggregator, 0, exec(7));
        aggregator.change(0, ThreadId::main(7), Change::Map(mapping));
        let mut registers = [0; 17];
        registers[6..9].copy_from_slice(&[0x7000, 0x7000, ip]);
        let stack = [0, 0x1101].map(u64::to_ne_bytes);
        let user = Some(UserState {
            is_32_bit: false,
            registers: &registers,
            stack: stack.as_flattened(),
        });
        aggregator.sample(&Sample {
            time: 1,
            mode,
            user,
            ..at(7, ip)
        });
        aggregator.settle(1);
        checkpoint(&mut aggregator, &mut profile);
        let frames = profile
            .stacks
            .frames(profile.samples().next().unwrap().stack);
        let is_cut = profile.stacks.iter().any(|(_, on, _)| on == StackId::CUT);
        let depth = frames
            .filter(|frame| !profile.image(frame.image).is_kernel())
            .count();
        assert!(is_cut || depth == 2);
        depth
    };
    for threads in [0, 1] {
        let rhel_7 = "3.10.0-1160.el7.x86_64";
        assert_eq!(depth(rhel_7, Mode::Kernel, 0x1012, threads), 1);
        assert_eq!(depth(rhel_7, Mode::Kernel, 0x1020, threads), 2);
        assert_eq!(depth(rhel_7, Mode::User, 0x1012, threads), 2);
        assert_eq!(depth("4.18.0-553", Mode::Kernel, 0x1012, threads), 2);
    }
}
