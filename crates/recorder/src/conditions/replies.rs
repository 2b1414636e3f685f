//! Finds when event loops were waiting for replies. A loop's stack is the same whether it waits for
//! work or for a server that it has asked, so its connections are looked at, at random moments.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

use host::Connection;
use profile::{LabelKey, Profile, Reading, Series, WaitKind};

use super::now;

const MEAN_PAUSE: Duration = Duration::from_millis(40);
/// After a look the watch rests so many times as long, which bounds its cost on any host.
const REST: u32 = 100;
/// A reply that comes sooner than this is not slow. The kernel's ticks can be as long.
const LEAST_WAIT: Duration = Duration::from_millis(10);

/// A connection on which something was sent, and nothing has arrived since.
struct Request {
    /// `None` if no sampled process has the connection.
    pid: Option<u32>,
    peer: SocketAddr,
    waited: Series,
}

pub(super) struct ReplyWatch {
    /// The processes that may have an event loop.
    pids: HashSet<u32>,
    started: Instant,
    /// The time of the last look, in nanoseconds since 1970.
    looked: u64,
    next_look: Instant,
    /// By the inode of the socket.
    requests: HashMap<u32, Request>,
    answered: BTreeMap<(u32, String), Series>,
}

impl ReplyWatch {
    pub fn new(pids: Vec<u32>) -> Self {
        Self {
            pids: HashSet::from_iter(pids),
            started: Instant::now(),
            looked: now(),
            next_look: Instant::now() + MEAN_PAUSE,
            requests: HashMap::new(),
            answered: BTreeMap::new(),
        }
    }

    pub fn next_look(&self) -> Option<Instant> {
        (!self.pids.is_empty()).then_some(self.next_look)
    }

    pub fn look(&mut self) {
        let cost = CpuClock::start();
        let mut owners = None;
        let pids = self.pids.clone();
        self.take_in(now(), Connection::outgoing(), |inode| {
            let sockets = |&pid| Connection::inodes_of(pid).map(move |inode| (inode, pid));
            let find = || HashMap::<u32, u32>::from_iter(pids.iter().flat_map(sockets));
            owners.get_or_insert_with(find).get(&inode).copied()
        });
        let pause = MEAN_PAUSE.max(cost.elapsed() * REST);
        self.next_look = Instant::now() + pause.mul_f64(0.5 + fastrand::f64());
    }

    /// A wait counts only once it is answered, or its connection is closed. Logs and metrics are sent
    /// with no reply, and a subscription from before the recording is no request.
    fn take_in(
        &mut self,
        time: u64,
        connections: Vec<Connection>,
        mut owner_of: impl FnMut(u32) -> Option<u32>,
    ) {
        let span = std::mem::replace(&mut self.looked, time)..time;
        let amount = time.saturating_sub(span.start);
        let pause = Duration::from_nanos(amount);
        let mut ended = std::mem::take(&mut self.requests);
        for connection in connections {
            let (sent, received) = (connection.since_sending, connection.since_receiving);
            let is_answered = received.is_some_and(|age| age <= pause + LEAST_WAIT);
            let earlier = (!is_answered).then(|| ended.remove(&connection.inode));
            let earlier = earlier.flatten().filter(|_| sent > pause);
            if received.is_none_or(|age| age > sent)
                && (LEAST_WAIT..self.started.elapsed()).contains(&sent)
            {
                let mut request = earlier.unwrap_or_else(|| Request {
                    pid: owner_of(connection.inode),
                    peer: connection.peer,
                    waited: Series::default(),
                });
                let span = span.clone();
                request.waited.extend([Reading { span, amount }]);
                self.requests.insert(connection.inode, request);
            }
        }
        for Request { pid, peer, waited } in ended.into_values() {
            if let Some(pid) = pid {
                let answered = self.answered.entry((pid, format!("tcp {peer}")));
                (answered.or_default()).extend(waited.readings().iter().cloned());
            }
        }
    }

    /// The waits that have ended since the last call. The samples of `new` tell whom to watch next.
    pub fn read(&mut self, new: &Profile) -> BTreeMap<(u32, String), Series> {
        if self.pids.is_empty() {
            self.looked = now();
        }
        let polling = (new.all_labels()).filter(|labels| labels.wait() == Some(WaitKind::Poll));
        let polling = polling.filter_map(|labels| labels.get(LabelKey::Pid)?.parse().ok());
        self.pids = polling.collect();
        std::mem::take(&mut self.answered)
    }
}

/// Measures this thread's CPU time, which a crowded host does not stretch.
struct CpuClock(Duration);

impl CpuClock {
    fn start() -> Self {
        let time = rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime);
        Self(time.try_into().unwrap_or_default())
    }

    fn elapsed(&self) -> Duration {
        Self::start().0.saturating_sub(self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: u64 = 1_000_000;

    /// The milliseconds of waiting that looks find, which are 40 ms apart. Each look has the ages of
    /// the last data sent and received, unless the connection is closed.
    fn waited(looks: &[Option<(u64, Option<u64>)>]) -> u64 {
        let mut watch = ReplyWatch::new(vec![7]);
        (watch.looked, watch.started) = (0, Instant::now() - Duration::from_secs(1));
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
    fn only_a_request_that_is_answered_was_waited_for() {
        assert_eq!(waited(&[Some((20, None)), Some((60, None)), None]), 80);
        let kept_alive = [(20, 500), (60, 540), (100, 5), (140, 45)];
        assert_eq!(waited(&kept_alive.map(|(s, r)| Some((s, Some(r))))), 80);
        let stream_of_logs = [20, 60, 15, 55, 30].map(|sent| Some((sent, None)));
        assert_eq!(waited(&stream_of_logs), 0);
        let subscription = [Some((9_000_000, None)), Some((9_000_040, Some(5)))];
        assert_eq!(waited(&subscription), 0);
    }
}
