//! Finds when event loops were waiting for replies. A loop's stack is the same whether it waits for
//! work or for a server that it has asked, so its connections are looked at, at random moments.

use std::cell::LazyCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::SocketAddr;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use host::{Connection, Process, ProcessList, Thread};
use profile::{LabelKey, Profile, Reading, Series, WaitKind};

use super::now;
use crate::clock;
use crate::error::spawn;
use crate::mutex::lock;

const MEAN_PAUSE: Duration = Duration::from_millis(40);
/// A look earns a rest of so many times its cost, which bounds that cost on any host. The rest is put
/// off while less than `MOST_OWED` is due, so that a short run has all its looks.
const REST: u32 = 100;
const MOST_OWED: Duration = Duration::from_secs(10);
/// A reply that comes sooner than this is not slow. The kernel's ticks can be as long.
const LEAST_WAIT: Duration = Duration::from_millis(10);

/// A connection on which something was sent, and nothing has arrived since.
struct Request {
    /// `None` if no sampled process has the connection.
    pid: Option<u32>,
    peer: SocketAddr,
    waited: Series,
}

/// It has a thread of its own, since a slow checkpoint must not delay a look.
pub(super) struct ReplyWatch {
    requests: Arc<Mutex<Requests>>,
    _stop: Sender<()>,
}

impl ReplyWatch {
    /// The run `started` before this watch, and a command may have made its request in between.
    pub fn start(pids: Vec<u32>, started: u64) -> Option<Self> {
        let requests = Arc::new(Mutex::new(Requests::new(pids, started)));
        let (shared, (_stop, stopped)) = (requests.clone(), mpsc::channel());
        let watch = move || {
            let (mut pause, mut rested) = (MEAN_PAUSE, Instant::now());
            let random = |pause: Duration| pause.mul_f64(0.5 + fastrand::f64());
            while stopped.recv_timeout(random(pause)) == Err(RecvTimeoutError::Timeout) {
                let before = clock::thread_time();
                lock(&shared).look();
                let cost = Duration::from_nanos(clock::thread_time() - before);
                rested = rested.max(Instant::now()) + cost * REST;
                let owed = rested.saturating_duration_since(Instant::now());
                pause = owed.saturating_sub(MOST_OWED).max(MEAN_PAUSE);
            }
        };
        spawn("replies", watch).ok()?;
        Some(Self { requests, _stop })
    }

    /// The waits that have ended since the last call. The samples of `new` tell whom to watch next.
    pub fn read(&self, new: &Profile) -> BTreeMap<(u32, String), Series> {
        lock(&self.requests).read(new)
    }
}

struct Requests {
    /// The processes that may have an event loop, or start a process that has one.
    pids: HashSet<u32>,
    /// The start of the run, in nanoseconds since 1970.
    started: u64,
    /// The time of the last look, likewise.
    looked: u64,
    /// By the inode of the socket.
    pending: HashMap<u32, Request>,
    answered: BTreeMap<(u32, String), Series>,
}

impl Requests {
    fn new(pids: Vec<u32>, started: u64) -> Self {
        Self {
            pids: HashSet::from_iter(pids),
            started,
            looked: now(),
            pending: HashMap::new(),
            answered: BTreeMap::new(),
        }
    }

    fn look(&mut self) {
        if self.pending.is_empty() && !self.pids.iter().copied().any(may_have_socket) {
            self.looked = now();
            return;
        }
        let pids = self.pids.clone();
        let owners = LazyCell::new(|| {
            let family = ProcessList::now().descendants(|process| pids.contains(&process.pid));
            let sockets = |p: &Process| Connection::inodes_of(p.pid).zip(std::iter::repeat(p.pid));
            HashMap::<u32, u32>::from_iter(family.iter().flat_map(sockets))
        });
        let owner_of = |inode| owners.get(&inode).copied();
        self.take_in(now(), Connection::outgoing(), owner_of);
    }

    /// A wait counts only once it is answered, or its connection is closed. Logs and metrics are sent
    /// with no reply, and a subscription from before the recording is no request.
    fn take_in(
        &mut self,
        time: u64,
        connections: Vec<Connection>,
        owner_of: impl Fn(u32) -> Option<u32>,
    ) {
        let span = std::mem::replace(&mut self.looked, time)..time;
        let pause = Duration::from_nanos(time.saturating_sub(span.start));
        let elapsed = Duration::from_nanos(time.saturating_sub(self.started));
        let mut ended = std::mem::take(&mut self.pending);
        for connection in connections {
            let (sent, received) = (connection.since_sending, connection.since_receiving);
            let is_answered = received.is_some_and(|age| age <= pause + LEAST_WAIT);
            let earlier = (!is_answered).then(|| ended.remove(&connection.inode));
            let earlier = earlier.flatten().filter(|_| sent > pause);
            if received.is_none_or(|age| age > sent)
                && (LEAST_WAIT..elapsed + LEAST_WAIT).contains(&sent)
            {
                let mut request = earlier.unwrap_or_else(|| Request {
                    pid: owner_of(connection.inode),
                    peer: connection.peer,
                    waited: Series::default(),
                });
                // A request may be from before the watch knew of its process.
                let span = match request.waited.readings() {
                    [] => span.start.min(time.saturating_sub(sent.as_nanos() as u64))..time,
                    _ => span.clone(),
                };
                let amount = span.end.saturating_sub(span.start);
                request.waited.extend([Reading { span, amount }]);
                self.pending.insert(connection.inode, request);
            }
        }
        for Request { pid, peer, waited } in ended.into_values() {
            if let Some(pid) = pid {
                let answered = self.answered.entry((pid, format!("tcp {peer}")));
                (answered.or_default()).extend(waited.readings().iter().cloned());
            }
        }
    }

    fn read(&mut self, new: &Profile) -> BTreeMap<(u32, String), Series> {
        // A command may have ended with its reply.
        if self.pending.values().any(|request| request.pid.is_some()) {
            self.look();
        }
        // A wait that has just begun may have no samples yet.
        let mut unseen = std::mem::take(&mut self.pids);
        for labels in new.all_labels() {
            let pid = labels.get(LabelKey::Pid).and_then(|pid| pid.parse().ok());
            pid.inspect(|pid| _ = unseen.remove(pid));
            let may_poll = matches!(labels.wait(), Some(WaitKind::Poll | WaitKind::Child));
            self.pids.extend(pid.filter(|_| may_poll));
        }
        (self.pids).extend(unseen.into_iter().filter(|&pid| Process::exists(pid)));
        (self.pids).extend(self.pending.values().filter_map(|request| request.pid));
        std::mem::take(&mut self.answered)
    }
}

/// Whether the process `pid` or a descendant may have a socket. The kernel takes milliseconds to list
/// its connections, however few there are, and far less to tell this.
fn may_have_socket(pid: u32) -> bool {
    let in_children = |thread: &Thread| {
        (thread.children()).is_none_or(|children| children.into_iter().any(may_have_socket))
    };
    Connection::inodes_of(pid).next().is_some() || Thread::all_of(pid).iter().any(in_children)
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// The milliseconds of waiting that looks find, which are 40 ms apart. Each look has the ages of
    /// the last data sent and received, unless the connection is closed.
    fn waited(looks: &[Option<(u64, Option<u64>)>]) -> u64 {
        let mut watch = Requests::new(vec![7], 0);
        watch.looked = 0;
        for (look, number) in looks.iter().zip(1..) {
            let connection = look.map(|(sent, received)| Connection {
                inode: 1,
                peer: ([127, 0, 0, 1], 80).into(),
                local_port: 40_000,
                is_listening: false,
                since_sending: Duration::from_millis(sent),
                since_receiving: received.map(Duration::from_millis),
            });
            watch.take_in(number * 40 * MS, Vec::from_iter(connection), |_| Some(7));
        }
        watch.answered.values().map(Series::total).sum::<u64>() / MS
    }

    #[test]
    fn a_socket_is_found_in_a_child_and_not_where_there_is_none() {
        use std::io::Read;
        use std::process::{Command, Stdio};

        if Thread::all_of(std::process::id())[0].children().is_none() {
            return;
        }
        let (socket, _peer) = std::os::unix::net::UnixStream::pair().unwrap();
        let socket = Stdio::from(std::os::fd::OwnedFd::from(socket));
        for (stderr, has_socket) in [(socket, true), (Stdio::null(), false)] {
            // Only `cat` keeps what the shell gets as its stderr.
            let script = "exec 3<&0; cat <&3 >/dev/null & exec 2>&-; echo; wait";
            let mut command = Command::new("sh");
            command.args(["-c", script]).stderr(stderr);
            let command = command.stdin(Stdio::piped()).stdout(Stdio::piped());
            let mut shell = command.spawn().unwrap();
            let stdout = shell.stdout.as_mut().unwrap();
            stdout.read_exact(&mut [0]).unwrap();
            assert_eq!(may_have_socket(shell.id()), has_socket);
            shell.wait().unwrap();
        }
    }

    #[test]
    fn only_a_request_that_is_answered_was_waited_for() {
        assert_eq!(waited(&[Some((20, None)), Some((60, None)), None]), 80);
        // The kernel counts in ticks, so the first request can seem older than the run.
        assert_eq!(waited(&[Some((44, None)), None]), 40);
        let seen_late = [None, None, Some((100, None)), None];
        assert_eq!(waited(&seen_late), 100);
        let kept_alive = [(20, 500), (60, 540), (100, 5), (140, 45)];
        assert_eq!(waited(&kept_alive.map(|(s, r)| Some((s, Some(r))))), 80);
        let stream_of_logs = [20, 60, 15, 55, 30].map(|sent| Some((sent, None)));
        assert_eq!(waited(&stream_of_logs), 0);
        let subscription = [Some((9_000_000, None)), Some((9_000_040, Some(5)))];
        assert_eq!(waited(&subscription), 0);
    }
}
